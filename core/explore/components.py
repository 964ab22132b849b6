"""Principal components of the parcels' curves."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from ..series.curves import Curves
from .profiles import Profiles


@dataclass(frozen=True)
class Components:
    """The leading components of curves that were standardised by variable and date."""

    scores: Curves  # [used parcels, components]
    explained: Curves  # [components], shares of the variance
    loadings: Curves  # [components, variables, dates], the correlation of each with the score

    @classmethod
    def of(cls, profiles: Profiles, count: int) -> "Components":
        """Compute `count` components, or fewer if the table has too few parcels or columns."""
        table = profiles.standardised(by_date=True)
        solver = "covariance_eigh" if len(table) > table.shape[1] else "full"
        pca = PCA(min(count, len(table) - 1, table.shape[1]), svd_solver=solver).fit(table)
        variances = pca.explained_variance_ * (1 - 1 / len(table))
        loadings = pca.components_ * np.sqrt(variances)[:, None]
        return cls(
            table @ pca.components_.T,
            pca.explained_variance_ratio_,
            loadings.reshape(-1, *profiles.curves.shape[1:]),
        )

    @property
    def names(self) -> list[str]:
        return [f"PC{number + 1}" for number in range(len(self.explained))]
