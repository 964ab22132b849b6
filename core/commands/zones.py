"""`zones`: scenes and parcels to zones within each field."""

from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..files.parcels import read_parcels
from ..files.user_work import check_layer
from ..imagery.catalog import find_scenes
from ..jobs.options import Result
from ..jobs.zones import Zones
from ..monitor.partition import ZoneSettings
from ..monitor.styles import zones_style
from ..monitor.zones import between, draw_zones


def run(job: Zones, feedback: Feedback) -> Result:
    parcels = read_parcels(job.parcels, job.id_field)
    check_layer(job.output, parcels)
    scenes = between(find_scenes(job.imagery, feedback.part(0, 0.05)), job.start, job.end)
    settings = job.settings(ZoneSettings)
    zones = draw_zones(scenes, parcels, settings, job.masking, feedback.part(0.05, 0.95))
    layer = ResultLayer(zones.parcels, zones.fields, zones_style())
    return {"OUTPUT": deliver_layer(layer, job.output)}
