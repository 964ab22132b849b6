"""`cluster`: group the parcels whose seasons look alike."""

from ..explore.clusters import ClusterSettings, cluster_parcels, purity
from ..explore.profiles import Profiles
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..jobs.cluster import Cluster
from ..jobs.options import Result
from ..report.clusters import cluster_style, write_clusters
from ..report.curves import Crops
from ..report.provenance import Provenance
from ..series.screening import without_haze
from ..series.variables import with_variables
from ._inputs import read_with_parcels, with_any_labels


def run(job: Cluster, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)
    crops = Crops.read(*with_any_labels(job, parcels, feedback))
    chosen = with_variables(series, job.variables)
    profiles = Profiles.of(
        without_haze(chosen, series, feedback) if job.screen_haze else chosen, feedback
    )
    crops, positions = crops.take(profiles.used), series.positions[profiles.used]
    about = Provenance.of_series(job, series)
    del series, chosen
    settings = job.settings(ClusterSettings)
    clusters = cluster_parcels(profiles, positions, settings, feedback.part(0.3, 0.9))
    table = profiles.table({"cluster": clusters.number + 1, "distance": clusters.distance})
    address = deliver_layer(ResultLayer(parcels, table, cluster_style(clusters)), job.output)
    result: Result = {"OUTPUT": address, "CLUSTERS": len(clusters.sizes)}
    if (crops.number >= 0).any():
        result["PURITY"] = purity(clusters.contingency_table(crops.number, len(crops.names)))
    if job.report:
        write_clusters(clusters, profiles, crops, job.report, about)
        result["REPORT"] = str(job.report)
    return result
