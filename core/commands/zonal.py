"""`zonal`: statistics of any rasters per parcel."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.outputs import write_parcels
from ..files.parcels import read_parcels
from ..files.paths import check_columns
from ..imagery.rasters import Band, open_bands
from ..jobs.options import Result
from ..jobs.zonal import Zonal
from ..terms.fields import ID
from ..zonal.rasters import band_names, measure_file
from ..zonal.statistics import COUNTS, parse_statistics
from ..zonal.workers import run_tasks
from ..zonal.zones import Zones, no_overlap


def run(job: Zonal, feedback: Feedback) -> Result:
    statistics = parse_statistics(job.statistics, extra=("nodata",))
    parcels = read_parcels(job.parcels, job.id_field)
    files = [_bands(path, job) for path in dict.fromkeys(job.rasters)]
    names = [
        [f"{band}_{statistic}" for band in bands for statistic in statistics]
        for bands in band_names(files)
    ]
    ours = [name for file in names for name in file]
    check_columns(job.output, [*dict.fromkeys([*parcels.fields.column_names, ID]), *ours])

    grids = [bands[0].grid for bands in files]
    unplaced = [bands[0].path for bands in files if not bands[0].grid.crs]
    if unplaced and (parcels.features.crs or len(unplaced) < len(files)):
        raise ParcelCropError(
            f"{listing(unplaced, 3)} has no coordinate reference system (CRS): give it one with "
            "QGIS's 'Assign projection'."
        )
    crs = "" if unplaced else parcels.crs.to_wkt()
    zones = Zones(parcels.shapes, crs, job.buffer, all_touched=job.all_touched)
    order = sorted(range(len(files)), key=lambda n: repr(grids[n]))
    reached = np.zeros(len(parcels), bool)
    columns = {}
    tasks = run_tasks(measure_file, (zones, statistics), [files[n] for n in order], job.scheduler)
    for done, (place, (members, results)) in enumerate(tasks, 1):
        reached[members] = True
        file_names = names[order[place]]
        rows = results.reshape(len(file_names), -1)
        for name, statistic, row in zip(file_names, statistics * len(results), rows, strict=True):
            column = np.full(len(parcels), 0 if statistic == "count" else np.nan, np.float64)
            column[members] = row
            kind = pa.int64() if statistic in COUNTS else pa.float64()
            columns[name] = pa.array(column, from_pandas=True).cast(kind)
        feedback.progress(0.9 * done / len(files))
    if not reached.any():
        raise no_overlap(parcels, grids)
    measured = [column for name, column in columns.items() if not name.endswith(COUNTS)]
    if measured and all(column.null_count for column in measured):
        empty = np.logical_and.reduce([np.asarray(column.is_null()) for column in measured])
        if empty.any():
            feedback.warn(
                f"{empty.sum():,} parcels hold no pixel with a value, so their statistics are "
                f"empty: {listing(parcels.ids[empty])}."
            )
    table = pa.table({name: columns[name] for name in ours})
    return {"OUTPUT": write_parcels(parcels, table, job.output)}


def _bands(path: str, job: Zonal) -> list[Band]:
    bands = open_bands(str(Path(path).absolute()) if Path(path).exists() else path)
    if not bands or any(band.dtype.startswith("complex") for band in bands):
        raise ParcelCropError(
            f"{path} has no band of real numbers: choose one of its layers, or convert it."
        )
    return bands if job.nodata is None else [replace(band, nodata=job.nodata) for band in bands]
