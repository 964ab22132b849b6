"""Write the stored files of a release into a folder. Run it with that release; see README.md."""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import parcelcrop
import pyogrio
from parcelcrop.core import jobs

METHODS = [
    "auto",
    "transfer",
    "xgboost",
    "random-forest",
    "cart",
    "svm",
    "knn",
    "mlp",
    "least-squares",
    "tempcnn",
]
VARIABLES = "B04,B08,NDVI"


def write_files(folder, scratch):
    sample = parcelcrop.sample(output=scratch)
    parcels = pyogrio.read_dataframe(sample["PARCELS"]).drop(columns="claimed")
    # Three crops are labelled. Two parcels of each other crop give doubtful predictions.
    labelled = parcels["declared"].isin(["maize", "rapeseed", "winter_wheat"])
    rank = parcels.groupby("declared").cumcount()
    parcels = parcels.assign(seen=parcels["declared"].where(labelled & (rank < 5)))
    parcels = parcels[rank < 2 + 4 * labelled]
    parcels.to_file(layer := scratch / "parcels.gpkg")

    measured = {"scenes": sample["SCENES"], "parcels": layer, "variables": VARIABLES}
    for suffix in ("parquet", "gpkg", "csv", "xlsx", "geojson"):
        parcelcrop.extract(**measured, output=folder / f"series.{suffix}")
    series = folder / "series.parquet"
    parcelcrop.impute(series=series, method="gmm", output=folder / "filled.parquet")

    training = {"parcels": layer, "label_field": "seen", "folds": 2, "steps": 40}
    predictions = {}
    for method in METHODS:
        model, report = folder / f"{method}.onnx", scratch / "report.html"
        parcelcrop.train(series=series, method=method, output=model, report=report, **training)
        parcelcrop.predict(series=series, model=model, output=scratch / "map.parquet")
        predictions[method] = pd.read_parquet(scratch / "map.parquet").set_index("parcel_id")
        (scratch / "map.parquet").unlink()
    table = pd.concat(predictions, names=["method"])[["crop", "confidence", "status"]]
    table.to_csv(folder / "predictions.csv")

    crop_map = folder / "crops.gpkg"
    parcelcrop.predict(series=folder / "series.gpkg", parcels=layer, output=crop_map)
    with closing(sqlite3.connect(crop_map)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: 0)  # The triggers name them.
        database.execute("ALTER TABLE crops ADD COLUMN visit_note TEXT")
        database.execute("UPDATE crops SET crop_user = 'sunflower' WHERE fid = 2")
        database.execute("UPDATE crops SET crop_user = 'Blé noir', visit_note = 'Vu' WHERE fid = 5")

    declarations = map(jobs.declaration, jobs.names())
    names = {
        job.name(): {
            "options": " ".join(option.name for option in job.options()),
            "choices": {o.name: " ".join(o.choices) for o in job.options() if o.choices},
            "results": " ".join(job.results),
        }
        for job in declarations
    }
    (folder / "names.json").write_text(json.dumps(names, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write_files(Path(sys.argv[1]), Path(temporary))
