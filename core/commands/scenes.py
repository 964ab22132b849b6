"""`scenes`: list what a folder holds and how it will be read."""

from ..feedback import Feedback
from ..files.outputs import deliver_table
from ..imagery.summary import list_scenes
from ..jobs.options import Result
from ..jobs.scenes import Scenes


def run(job: Scenes, feedback: Feedback) -> Result:
    table, gap = list_scenes(job.imagery, job.mask_classes, feedback)
    result: Result = {"OUTPUT": deliver_table(table, job.output)}
    return result if gap is None else result | {"LONGEST_GAP": gap}
