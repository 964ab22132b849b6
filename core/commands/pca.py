"""`pca`: principal components of the parcels' curves."""

import numpy as np

from ..explore.components import Components
from ..explore.profiles import Profiles
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..jobs.options import Result
from ..jobs.pca import Pca
from ..report.components import component_style, write_components
from ..report.curves import Crops
from ..report.provenance import Provenance
from ..series.variables import widespread, with_variables
from ..terms.language import tr
from ._inputs import read_with_parcels, with_any_labels


def run(job: Pca, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)
    crops = Crops.read(*with_any_labels(job, parcels, feedback))
    profiles = Profiles.of(with_variables(series, job.variables or widespread(series)), feedback)
    about = Provenance.of_series(job, series)
    del series
    feedback.progress(0.5)
    components = Components.of(profiles, job.components)
    explained = float(components.explained.sum())
    feedback.info(
        tr(
            "{count} components explain {explained:.0%} of the variance.",
            count=len(components.names),
            explained=explained,
        )
    )

    scores = components.scores
    if job.unit_variance:
        scores = scores / np.maximum(scores.std(axis=0), 1e-3)
    table = profiles.table(dict(zip(components.names, scores.T, strict=True)))
    address = deliver_layer(ResultLayer(parcels, table, component_style(scores[:, 0])), job.output)
    result = {"OUTPUT": address, "EXPLAINED": explained}
    if job.report:
        ids, crops = parcels.ids[profiles.used], crops.take(profiles.used)
        write_components(components, profiles, ids, crops, job.report, about)
        result["REPORT"] = str(job.report)
    return result
