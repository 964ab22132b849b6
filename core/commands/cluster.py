import numpy as np
import pandas as pd

from ..explore.clusters import Clusters, purity, with_positions
from ..explore.components import Components
from ..explore.profiles import Profiles
from ..feedback import Feedback
from ..files.outputs import write_parcels
from ..jobs.cluster import Cluster
from ..jobs.options import Result
from ..report.clusters import cluster_style, write_clusters
from ..report.curves import Crops
from ..series.grid import with_variables
from ..series.reading import read_with_parcels
from ..series.screening import screened


def run(job: Cluster, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)
    crops = Crops.read(parcels, job.label_field)
    chosen = with_variables(series, job.variables)
    profiles = Profiles.of(screened(chosen, series) if job.screen_haze else chosen, feedback)
    crops, recorded = crops.take(profiles.used), series.facts[["lon", "lat"]].to_numpy(float)
    del series, chosen
    if job.components:
        points = Components.of(profiles, job.components).scores
    else:
        points = profiles.standardised(by_date=False)
    if job.position_weight:
        positions = recorded if np.isfinite(recorded).any() else parcels.positions
        points = with_positions(points, positions[profiles.used], job.position_weight)
    clusters = Clusters.of(points, job.clusters, job.seed, feedback.part(0.3, 0.9))
    count = len(clusters.sizes)
    feedback.info(f"{count} clusters; the energy curve suggests {clusters.suggested}.")
    if count < (job.clusters or 0):
        feedback.warn(f"The parcels have only {count} different curves.")

    fields = {
        "cluster": pd.array(profiles.spread(clusters.number + 1), "Int32"),
        "distance": profiles.spread(clusters.distance),
    }
    table = pd.DataFrame(fields | profiles.coverage.fields(profiles.used))
    address = write_parcels(parcels, table, job.output, cluster_style(clusters))
    result: Result = {"OUTPUT": address, "CLUSTERS": count}
    if (crops.number >= 0).any():
        result["PURITY"] = purity(clusters.crossed(crops.number, len(crops.names)))
    if job.report:
        write_clusters(clusters, profiles, crops, job.report)
        result["REPORT"] = str(job.report)
    return result
