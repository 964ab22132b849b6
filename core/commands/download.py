"""`download`: fetch the scenes that the parcels need."""

from ..feedback import Feedback
from ..imagery.footprints import read_outlines
from ..jobs.download import Download
from ..jobs.options import Result
from ..remote.download import download_scenes
from ..remote.sources import open_source


def run(job: Download, feedback: Feedback) -> Result:
    megabytes = download_scenes(
        open_source(job.source, job.address, job.collections or ()),
        read_outlines(job.parcels),
        (job.start, job.end),
        job.variables,
        job.mask_classes,
        job.output,
        feedback,
        estimate_only=job.estimate_only,
    )
    return {"OUTPUT": str(job.output), "MEGABYTES": megabytes}
