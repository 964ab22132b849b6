from dataclasses import dataclass

from .imagery import SceneReadingOptions
from .options import Group, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class Scenes(SceneReadingOptions):
    """List the scenes in a folder, and how each will be read.

    Run this before a long job. The table has a row for each scene, with its date, tile, bands,
    offset and the reason for it, and the share of it that is clear. Files that cannot be used get
    a row that says why. The log gives the longest time without a clear view.
    """

    title = "List scenes"
    group = Group.IMAGERY
    results = {"LONGEST_GAP": (Kind.NUMBER, "Longest gap between clear scenes, in days")}

    output: Layer = option(Kind.TABLE_OUTPUT, "Scenes", "A row for each scene and skipped file.")
