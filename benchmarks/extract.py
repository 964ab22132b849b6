"""`extract` on JPEG 2000 products beside decoding them, and on full tiles as the work grows."""

from collections.abc import Iterator
from pathlib import Path

from landscape import parcels, season
from measure import WORK, Timing, measure, parcelcrop, print_table
from zonal_peers import decoding

TILE = 10980


def extract(scenes: Path, zones: Path) -> Timing:
    inputs = "--scenes", scenes, "--parcels", zones
    return measure(parcelcrop("extract", *inputs, "--output", WORK / "series.parquet"))


def cloudy_products() -> Iterator[list[object]]:
    zones = parcels(20_000, 5120)
    bank, scattered = (season(4, 5120, "jp2", sky) for sky in ("bank", "scattered"))
    whole = measure(decoding(sorted(bank.rglob("*.jp2"))))
    yield ["decoding alone", whole.wall, whole.cpu, whole.peak_mb, 1.0]
    for name, scenes in (("one bank of cloud", bank), ("clouds of 2 km", scattered)):
        timing = extract(scenes, zones)
        yield [
            f"extract, {name}",
            timing.wall,
            timing.cpu,
            timing.peak_mb,
            timing.wall / whole.wall,
        ]


def full_tiles() -> Iterator[list[object]]:
    for count, dates in ((100_000, 2), (10_000, 20), (100_000, 20)):
        timing = extract(season(dates, TILE, "cog"), parcels(count, TILE))
        yield [f"{count:,}", dates, timing.wall, timing.cpu, timing.peak_mb]


if __name__ == "__main__":
    figures = ["Wall (s)", "CPU (s)", "Peak (MB)"]
    print_table(["4 JP2 products, half cloudy", *figures, "Time over decoding"], cloudy_products())
    print_table(["Parcels on a full tile", "Dates", *figures], full_tiles())
