"""Every job once, each fed by the ones before it: for the tests and the interface benchmark."""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

SAMPLE_AREA = "1.66,1.70,46.61,46.64 [EPSG:4326]"


class From(NamedTuple):
    """An output of an earlier step."""

    step: str
    output: str = "OUTPUT"


def steps(catalogue: str, year: int = 2021) -> dict[str, dict[str, Any]]:
    """Each job's inputs. `output` is the name of the file or folder that it writes."""
    scenes = {"scenes": From("sample", "SCENES")}
    parcels = {"parcels": From("parcels")}
    series = {"series": From("extract")}
    labelled = {**series, **parcels, "label_field": "declared"}
    season = {"start": f"{year}-04-01", "end": f"{year}-05-15"}
    area = {"area": SAMPLE_AREA, "season": year, "register": f"{catalogue}/ogc"}
    return {
        "sample": {"output": "sample"},
        "parcels": {**scenes, "parcels": From("sample", "PARCELS"), "output": "parcels.gpkg"},
        "register": {**area, "output": "register.gpkg"},
        "download": {
            **parcels,
            **season,
            "source": catalogue,
            "collections": "sentinel-2-l2a",
            "variables": "B04",
            "output": "downloaded",
        },
        "scenes": {"scenes": From("download"), "offset": "0", "output": "scenes.gpkg"},
        "indices": {**scenes, "variables": "NDVI", "output": "indices"},
        "zonal": {"rasters": From("indices", "LAYERS"), **parcels, "output": "zonal.gpkg"},
        "extract": {**scenes, **parcels, "output": "series.gpkg"},
        "classify": {**scenes, **parcels, "output": "crops.gpkg"},
        "map": {**area, "source": catalogue, "output": "map.gpkg"},
        "impute": {**series, "output": "filled.gpkg"},
        "compare": {**series, "variables": "NDVI", "output": "methods.html"},
        "temporal": {"series": From("impute"), **parcels, "output": "temporal.gpkg"},
        "inspect": {**series, **parcels, "output": "inspect.html"},
        "pca": {**series, **parcels, "output": "pca.gpkg"},
        "cluster": {**series, **parcels, "output": "clusters.gpkg"},
        "train": {**labelled, "output": "model.onnx"},
        "predict": {**series, **parcels, "model": From("train"), "output": "predicted.gpkg"},
        "refine": {
            "parcels": From("classify"),
            "label_field": "declared",
            "output": "refined.gpkg",
        },
        "check": {**labelled, "output": "checked.gpkg"},
        "events": {**labelled, "output": "events.gpkg"},
        "summary": {"parcels": From("check"), "group_field": "verdict", "output": "totals.gpkg"},
        "sheets": {"parcels": From("check"), "ids": "1,2", "output": "sheets.html"},
        "outlook": {**labelled, "end": f"{year}-06-30", "output": "outlook.gpkg"},
        "zones": {**scenes, **parcels, **season, "output": "zones.gpkg"},
        "evaluate": {
            "parcels": From("classify"),
            "label_field": "declared",
            "predicted_field": "crop",
            "output": "accuracy.html",
        },
    }


def resolve(
    step: Mapping[str, Any], results: Mapping[str, Mapping[str, Any]], folder: Path
) -> dict[str, Any]:
    """A step's options, given the results so far and the folder to write in."""
    options = {
        name: results[value.step][value.output] if isinstance(value, From) else value
        for name, value in step.items()
    }
    return options | {"output": str(folder / step["output"])}


def _register(path: str) -> dict[str, Any]:
    """What a service of OGC API Features answers."""
    if "/items" not in path:
        return {"id": "parcels", "links": [], "collections": [{"id": "parcels", "links": []}]}
    features = []
    for number in range(12):
        x, y = 1.672 + 0.005 * (number % 4), 46.62 + 0.003 * (number // 4)
        ring = [[x, y], [x + 0.001, y], [x + 0.001, y + 0.001], [x, y + 0.001], [x, y]]
        outline = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"year": 2021}, "geometry": outline})
    return {"type": "FeatureCollection", "numberMatched": len(features), "features": features}


@contextmanager
def local_catalogue(scenes: Path) -> Iterator[str]:
    """The address of a STAC service on this computer, with SAFE products or the sample's scenes.

    A register of twelve parcels within the sample's area is at /ogc.
    """
    files: dict[str, Path] = {}
    items: list[dict[str, Any]] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            span = re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            self.send_response(206 if span else 200)
            if span:
                path, first = files[self.path], int(span[1])
                with path.open("rb") as file:
                    file.seek(first)
                    body = file.read(int(span[2]) + 1 - first)
                size = path.stat().st_size
                self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{size}")
            elif self.path in files:
                body = files[self.path].read_bytes()
            else:
                search = {"rel": "search", "href": f"{address}/search", "method": "POST"}
                page = {"features": items, "links": []}
                reply = page if "search" in self.path else {"links": [search]}
                body = json.dumps(_register(self.path) if "/ogc" in self.path else reply).encode()
                self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *details: None  # a cancelled download hangs up
        address = f"http://127.0.0.1:{server.server_port}"
        everywhere = [[[-180, -90], [180, -90], [180, 90], [-180, 90], [-180, -90]]]
        for mask in sorted(scenes.rglob("*_SCL_20m.*")):
            day = re.findall(r"\d{8}", mask.name)[0]
            # The finest file of each band comes last, and so counts.
            own = sorted(scenes.rglob(f"*{day}*_B??_?0m.jp2"), reverse=True)
            bands = {path.name.split("_")[-2]: path for path in own} or {
                # The sample has stacks. Their first bands will do to show that a job runs.
                "B04": mask.with_name(mask.name.replace("SCL_20m", "10m")),
                "B08": mask.with_name(mask.name.replace("SCL_20m", "20m")),
            }
            bands["SCL"] = mask
            files |= {f"/{path.name}": path for path in bands.values()}
            items.append(
                {
                    "type": "Feature",
                    "id": f"S2A_31UET_{day}_0_L2A",
                    "collection": "sentinel-2-l2a",
                    "geometry": {"type": "Polygon", "coordinates": everywhere},
                    "properties": {"datetime": f"{day[:4]}-{day[4:6]}-{day[6:]}T10:00:00Z"},
                    "assets": {b: {"href": f"{address}/{path.name}"} for b, path in bands.items()},
                }
            )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield address
        server.shutdown()
