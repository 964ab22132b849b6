"""What the pretrained model is measured against: trees on a linearly filled 10-day grid."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_predict
from xgboost import XGBClassifier

from ..core.learn.inputs import to_grid
from ..core.terms.crops import CLASSES
from .pool import INPUTS
from .sources import Source

LARGEST_CELL = 400  # parcels of a crop from one set, or the American sets would swamp the rest


def baseline_crops(training: Sequence[Source], test: Source) -> dict[str, np.ndarray]:
    """Each baseline's crop for every parcel of `test`.

    The trees get the network's cloud screen and Level-1C correction, and only the variables
    that `test` has. They keep a variable that a training set lacks as a missing value.
    """
    wanted = _filled(test)
    columns = np.isfinite(wanted).any(axis=0)
    features, crops = [], []
    rng = np.random.default_rng(0)
    for source in training:
        grid = _filled(source)[:, columns]
        for number in range(len(CLASSES)):
            exact = source.allowed[:, number] & (source.allowed.sum(axis=1) == 1)
            rows = rng.permutation(np.flatnonzero(exact))[:LARGEST_CELL]
            features.append(grid[rows])
            crops += [CLASSES[number]] * len(rows)
    classes, numbers = np.unique(crops, return_inverse=True)
    methods = {
        "Random forest": RandomForestClassifier(300, n_jobs=-1, random_state=0),
        "XGBoost": XGBClassifier(),
    }
    return {
        name: classes[method.fit(np.concatenate(features), numbers).predict(wanted[:, columns])]
        for name, method in methods.items()
    }


def local_crops(source: Source) -> np.ndarray:
    """What the set's own labels allow: a forest's crops in ten-fold cross-validation within it."""
    labelled, crops = source.crop != "", source.crop.copy()
    forest = RandomForestClassifier(100, random_state=0)
    folds = KFold(10, shuffle=True, random_state=0)
    grid = np.nan_to_num(_filled(source)[labelled])
    crops[labelled] = cross_val_predict(forest, grid, crops[labelled], cv=folds, n_jobs=-1)
    return crops


def _filled(source: Source) -> np.ndarray:
    """float32[parcels, features], with the first and last observation held to the grid's ends."""
    held = np.isfinite(to_grid(source.series, INPUTS).values).any(axis=(0, 1))
    names = tuple(np.array(INPUTS.variables)[held].tolist())
    grid = np.full((len(source.crop), INPUTS.steps, len(held)), np.nan, np.float32)
    grid[..., held] = to_grid(source.series, replace(INPUTS, variables=names, partial=False)).values
    return grid.reshape(len(grid), -1)
