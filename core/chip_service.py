"""The process that cuts image chips for the inspector, for as long as that is open.

Each line of standard input is a request in JSON. It is answered by a line for each chip, and then
by a line of the type `done`, which holds the message of an error if there was one.
"""

import base64
import json
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from .errors import ParcelCropError
from .feedback import SILENT
from .imagery.catalog import find_scenes
from .imagery.chips import Chip, Chips
from .imagery.rasters import Reader
from .jobs.imagery import Imagery
from .threads import threads


@lru_cache(maxsize=4)
def _chips(folder: str, period: str, **reading: Any) -> Chips:
    return Chips(find_scenes(Imagery(Path(folder), **reading), SILENT), period)


def answer(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The chips of a request. One without an outline only finds the scenes, to save time later."""
    chips = _chips(request["folder"], request["period"], **request["reading"])
    if "outline" not in request:
        return
    colours = request["colours"] if request["colours"] in chips.colours else chips.colours[0]
    [place] = chips.place(shapely.force_2d(shapely.from_wkb([request["outline"]])), request["crs"])
    days = chips.days(place, request["days"])

    def cut(day: int) -> Chip | None:
        with Reader() as reader:  # No file stays open, so the user can move or replace the scenes.
            return chips.cut(place, day, [colours], reader).get(colours)

    with threads() as pool:
        for chip, (day, wanted) in zip(pool.map(cut, days), days.items(), strict=True):
            if chip:
                png = base64.b64encode(chip.png).decode()
                found = {"day": day, "wanted": wanted, "colours": colours}
                yield {"type": "chip", "png": png, "outline": chip.outline} | found


def main(arguments: Sequence[str]) -> int:
    for line in sys.stdin:
        problem = ""
        try:
            for event in answer(json.loads(line)):
                print(json.dumps(event), flush=True)
        except (ParcelCropError, OSError) as error:
            problem = str(error)
        print(json.dumps({"type": "done", "error": problem}), flush=True)
    return 0
