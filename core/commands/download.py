"""`download`: fetch the scenes that the parcels need."""

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..imagery.footprints import read_outlines
from ..imagery.sensors import is_radar
from ..imagery.variables import parse_variables
from ..jobs.download import Download
from ..jobs.options import Result
from ..remote.download import Request, download_scenes
from ..remote.sources import open_sources


def run(job: Download, feedback: Feedback) -> Result:
    bands = {band for variable in parse_variables(job.variables) for band in variable.bands}
    if any(map(is_radar, bands)):
        raise ParcelCropError("radar_as_variable")
    sources = open_sources(
        job.source, job.address, job.collections or (), radar=job.radar, feedback=feedback
    )
    megabytes = download_scenes(
        sources,
        read_outlines(job.parcels),
        Request((job.start, job.end), sorted(bands), job.mask_classes),
        job.output,
        feedback,
        estimate_only=job.estimate_only,
    )
    return {"OUTPUT": str(job.output), "MEGABYTES": megabytes}
