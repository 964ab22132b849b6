"""`indices`: write cloud-masked index rasters."""

from ..feedback import Feedback
from ..imagery.catalog import find_scenes
from ..imagery.colours import TRUE_COLOUR_RASTER
from ..imagery.index_rasters import write_index_rasters
from ..imagery.variables import parse_variables
from ..jobs.indices import Indices
from ..jobs.options import Result


def run(job: Indices, feedback: Feedback) -> Result:
    variables = parse_variables(job.variables or (() if job.formula else ("NDVI",)), job.formula)
    variables += [TRUE_COLOUR_RASTER] if job.true_colour else []
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05))
    parcels = None
    if job.parcels:
        from ..imagery.footprints import read_outlines  # the vector libraries are slow to import

        parcels = read_outlines(job.parcels)
    layers = write_index_rasters(
        scenes, variables, parcels, job.masking, job.output, feedback.part(0.05, 1)
    )
    return {"OUTPUT": str(job.output), "LAYERS": layers}
