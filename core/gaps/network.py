"""A small neural network that learns, on the table itself, how crops depart from straight lines.

It is shown parcels with runs of their observations hidden, and learns the correction that turns
linear interpolation into what was hidden. It sees all variables together and is not Gaussian, so
its errors differ from the mixture's, and their average is better than either. The settings were
chosen on the series that `docs/gaps.md` names.

scikit-learn's perceptron cannot minimise the absolute error of the hidden cells alone, and PyTorch
is too large to require, so the two hidden layers are written in NumPy.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ..series.curves import Brackets, Curves, Days, Mask, has_values, linear
from ..series.similarity import Scale, sample
from .hiding import cloudy_runs

MAX_PARCELS = 20_000  # to train on
MAX_STEPS = 1500
BATCH = 256
WIDTH = 192
CHANNELS = 4  # the first variable, and principal components of the others
COMPONENT_WEIGHT = 0.2  # in the loss, where the first variable has 1
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.3
HALF_WEIGHT_PARCELS = 10  # On a date that only this many parcels have, the correction is halved.


class Network:
    """Fitted to float32[variables, parcels, dates], NaN in the gaps; the first matters most."""

    def __init__(
        self,
        cube: Curves,
        days: Days,
        seed: int = 0,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        cube = cube[:, sample(has_values(cube, axis=(0, 2)), MAX_PARCELS, seed)]
        self._days = days
        self._scales = [Scale.of(values) for values in cube]
        seen = has_values(cube, axis=0)
        self._date_weights = (seen.sum(axis=0) / (seen.sum(axis=0) + HALF_WEIGHT_PARCELS)).astype(
            np.float32
        )
        standard = self._standard(cube, np.ones_like(seen))
        self._typical = standard.mean(axis=1, keepdims=True)
        standard -= self._typical
        self._mixing, self._unmixing = _channels(standard[:, seen])
        self._train(np.tensordot(self._mixing, standard, 1), seen, seed, progress)

    def __call__(self, cube: Curves) -> Curves:
        """The estimated curves of these parcels, for every variable; NaN for one never seen."""
        seen = has_values(cube, axis=0)
        standard = self._standard(cube, seen)
        standard -= self._typical
        _, layers = self._forward(np.tensordot(self._mixing, standard, 1), seen)
        channels = layers[-1].reshape(len(seen), -1, len(self._days)).swapaxes(0, 1)
        correction = np.tensordot(self._unmixing, channels * self._date_weights, 1)
        brackets, estimates = Brackets(seen, self._days), correction + self._typical
        for curves, values, scale in zip(estimates, standard, self._scales, strict=True):
            curves[:] = (curves + brackets.line(values)) * scale.spread + scale.centre
        return estimates

    def _standard(self, cube: Curves, needed: Mask) -> Curves:
        """On a common scale, with the `needed` cells interpolated. Other gaps may stay NaN."""
        standard = np.stack([s.standard(v) for s, v in zip(self._scales, cube, strict=True)])
        for values in standard:
            lacking = (np.isnan(values) & needed).any(axis=1)
            values[lacking] = np.nan_to_num(linear(values[lacking], self._days), copy=False)
        return standard

    def _forward(self, channels: Curves, seen: Mask) -> tuple[Curves, list[Curves]]:
        """The linear interpolation as [parcels, channels x dates], and each layer's activations."""
        lines = Brackets(seen, self._days).line(channels)
        layers = [np.hstack([*lines, seen - np.float32(0.5), 2 * np.diff(lines[0])])]
        for matrix in self._matrices:
            output = layers[-1] @ matrix[1:] + matrix[0]
            layers.append(output if matrix is self._matrices[-1] else np.maximum(output, 0))
        return layers[0][:, : layers[-1].shape[1]], layers

    def _train(
        self, channels: Curves, seen: Mask, seed: int, progress: Callable[[float], None]
    ) -> None:
        """AdamW on the absolute error of hidden observations. Row 0 of a matrix is its bias."""
        rng = np.random.default_rng(seed)
        count, parcels, dates = channels.shape
        sizes = [(count + 2) * dates - 1, WIDTH, WIDTH, count * dates]
        self._matrices = [
            rng.standard_normal((inputs + 1, outputs), np.float32) * inputs**-0.5
            for inputs, outputs in pairwise(sizes)
        ]
        self._matrices[-1][:] = 0  # The untrained network gives linear interpolation.
        moments = [np.zeros((3, *matrix.shape), np.float32) for matrix in self._matrices]
        weights = np.repeat(np.array([1] + [COMPONENT_WEIGHT] * (count - 1), np.float32), dates)
        steps = min(MAX_STEPS, 150 + parcels)
        for step in range(steps):
            rows = rng.integers(parcels, size=BATCH)
            hidden = cloudy_runs(seen[rows], self._days, rng, runs=4, length=(5, 45))
            truth = channels[:, rows]
            lines, layers = self._forward(truth, seen[rows] & ~hidden)
            error = lines + layers.pop() - np.hstack(list(truth))
            gradient = np.clip(error * 20, -1, 1) * np.tile(hidden, count) * weights
            rate = LEARNING_RATE * min((step + 1) / 50, 1) * (1 - step / steps)
            for matrix, moment in zip(self._matrices[::-1], moments[::-1], strict=True):
                inputs = layers.pop()
                gradient.sum(axis=0, out=moment[0, 0])
                np.matmul(inputs.T, gradient, out=moment[0, 1:])
                if layers:
                    gradient = (gradient @ matrix[1:].T) * (inputs > 0)
                _adamw_step(matrix, moment, rate)
            if step % 100 == 0:
                progress(step / steps)


def _adamw_step(matrix: Curves, moments: Curves, rate: float) -> None:
    """One step of AdamW, in place. The gradient then serves as scratch space."""
    gradient, mean, square = moments
    gradient += 1e-12  # This keeps the moments from decaying to subnormal numbers, which are slow.
    mean *= 0.9
    mean += gradient
    square *= 0.99
    square += np.square(gradient, out=gradient)
    np.sqrt(square, out=gradient)
    gradient += 0.01
    np.divide(mean, gradient, out=gradient)
    gradient *= rate
    matrix *= 1 - rate * WEIGHT_DECAY
    matrix -= gradient


def _channels(cells: Curves) -> tuple[Curves, Curves]:
    """From [variables, cells], the matrices that turn variables into channels and back."""
    covariance = cells @ cells.T / cells.shape[1] + 1e-6 * np.eye(len(cells))
    mixing = np.zeros((min(CHANNELS, len(cells)), len(cells)))
    mixing[0, 0] = covariance[0, 0] ** -0.5
    if len(cells) > 1:
        variances, axes = np.linalg.eigh(covariance[1:, 1:])
        mixing[1:, 1:] = axes.T[::-1][: len(mixing) - 1] / np.sqrt(variances[-1])
    unmixing = covariance @ mixing.T @ np.linalg.pinv(mixing @ covariance @ mixing.T)
    return mixing.astype(np.float32), unmixing.astype(np.float32)
