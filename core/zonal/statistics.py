"""Statistics of many parcels at once, over their pixels laid end to end."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError

Array = NDArray[Any]

COUNTS = ("count", "nodata", "unique")
_SPREADS = ("std", "range", "iqr")  # an offset does not change them


@dataclass(frozen=True)
class Batch:
    """Whole parcels whose pixels lie end to end, `counts[n]` (at least 1) for `parcels[n]`."""

    parcels: NDArray[np.int64]
    counts: NDArray[np.int64]


def select_pixels(batch: Batch, kept: NDArray[np.bool_]) -> tuple[Batch, Array | slice]:
    """The batch of the `kept` pixels, without parcels left empty, and an index of those pixels."""
    if kept.all():
        return batch, slice(None)
    counts = count_flagged(batch, kept)
    return Batch(batch.parcels[counts > 0], counts[counts > 0]), kept


def count_flagged(batch: Batch, flags: NDArray[np.bool_]) -> NDArray[np.int64]:
    """How many of each parcel's pixels are flagged."""
    starts = np.cumsum(batch.counts) - batch.counts
    return np.add.reduceat(flags.view(np.uint8), starts, dtype=np.int32).astype(np.int64)


class _cached:
    """`cached_property` without its lock, which on Python 3.11 lets one thread sort at a time."""

    def __init__(self, compute: Callable[["Pixels"], Any]) -> None:
        self.compute = compute

    def __get__(self, pixels: "Pixels", owner: type) -> Any:
        vars(pixels)[self.compute.__name__] = value = self.compute(pixels)
        return value


class Pixels:
    """The valid pixels of a batch. Steps that several statistics need are taken once.

    Statistics are those of `values * scale + offset`. They are computed on the stored numbers,
    which is faster, and converted afterwards.
    """

    def __init__(
        self, batch: Batch, values: Array, scale: float = 1.0, offset: float = 0.0
    ) -> None:
        self.values = values if scale > 0 else -values.astype(np.float64)
        self.scale, self.offset = abs(scale), offset
        self.count = batch.counts
        self.starts = np.cumsum(batch.counts) - batch.counts

    def statistic(self, name: str) -> Array:
        """One statistic of each parcel, by a name from `parse_statistics`."""
        if name.startswith("percentile_"):
            result = self.percentile(float(name.removeprefix("percentile_")))
        else:
            result = STATISTICS[name](self)
        if name in COUNTS:
            return result
        if name in _SPREADS:
            return result * self.scale
        return result * self.scale + self.offset * (self.count if name == "sum" else 1)

    @_cached
    def _is_short_integer(self) -> bool:
        """Integers of 16 bits or fewer, whose sums and squares are exact."""
        return self.values.dtype.kind in "iu" and self.values.itemsize <= 2

    @_cached
    def _as_float64(self) -> Array:
        return self.values.astype(np.float64)

    @_cached
    def sum(self) -> Array:
        return np.add.reduceat(self._as_float64, self.starts)

    @_cached
    def min(self) -> Array:
        return np.minimum.reduceat(self.values, self.starts).astype(np.float64)

    @_cached
    def max(self) -> Array:
        return np.maximum.reduceat(self.values, self.starts).astype(np.float64)

    def std(self) -> Array:
        """The standard deviation, from squares about the mean so that no large terms cancel."""
        centre, wide = self.sum / self.count, self._as_float64
        del self._as_float64  # it is overwritten below
        if self._is_short_integer:  # exact in integers, without subtracting from every pixel
            centre = np.rint(centre)
            excess = self.sum - self.count * centre
            squares = np.add.reduceat(np.square(wide, out=wide), self.starts)
            squares -= centre * (self.sum + excess)
        else:
            wide -= np.repeat(centre, self.count)
            excess = np.add.reduceat(wide, self.starts)
            squares = np.add.reduceat(np.square(wide, out=wide), self.starts)
        return np.sqrt(np.maximum(squares / self.count - (excess / self.count) ** 2, 0))

    @_cached
    def _sorted(self) -> tuple[Array, Callable[[Array], Array]]:
        """Sorted keys of `parcel << bits | value`, and a function that decodes them."""
        codes, decode = _order_codes(self.values)
        bits = 8 * codes.itemsize
        kind: Any = np.uint32 if len(self.count) << bits <= 2**32 and bits < 32 else np.uint64
        keys = np.repeat(np.arange(len(self.count), dtype=kind) << kind(bits), self.count)
        keys |= codes
        keys.sort()
        return keys, lambda chosen: decode(chosen.astype(codes.dtype)).astype(np.float64)

    def percentile(self, percent: float) -> Array:
        """Interpolated linearly between ranks, as NumPy does."""
        keys, decode = self._sorted
        rank = (self.count - 1) * (percent / 100)
        low, high = (
            decode(keys[self.starts + side(rank).astype(np.intp)]) for side in (np.floor, np.ceil)
        )
        return low + (high - low) * (rank % 1)

    @_cached
    def _equal_runs(self) -> tuple[Array, Array, Array]:
        """The start and the length of each run of equal values, and each parcel's first run."""
        keys = self._sorted[0]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        return firsts, np.diff(firsts, append=len(keys)), np.searchsorted(firsts, self.starts)

    def unique(self) -> Array:
        firsts, _, starts = self._equal_runs
        return np.diff(starts, append=len(firsts))

    def by_frequency(self, extreme: np.ufunc) -> Array:
        """The most or least frequent value; the lowest of those that tie."""
        keys, decode = self._sorted
        firsts, sizes, starts = self._equal_runs
        best = np.flatnonzero(sizes == np.repeat(extreme.reduceat(sizes, starts), self.unique()))
        return decode(keys[firsts[best[np.searchsorted(best, starts)]]])


def _order_codes(values: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Unsigned integers of at most 32 bits that sort as the values do, and their decoder."""
    if values.itemsize > 4:
        distinct, ranks = np.unique(values, return_inverse=True)
        return ranks.astype(np.uint32), distinct.take
    if values.dtype.kind == "u":
        return values, lambda codes: codes
    unsigned, signed = np.dtype(f"u{values.itemsize}"), np.dtype(f"i{values.itemsize}")
    sign = unsigned.type(1 << (8 * values.itemsize - 1))
    if values.dtype.kind == "i":
        return values.view(unsigned) ^ sign, lambda codes: (codes ^ sign).view(signed)

    def mirror(bits: Array) -> Array:
        """Flip the bits of negative floats, which otherwise sort in reverse order."""
        flip = bits >> (8 * values.itemsize - 1)
        flip &= np.iinfo(signed).max
        flip ^= bits
        return flip

    codes = mirror((values + values.dtype.type(0)).view(signed)).view(unsigned)  # -0 becomes 0
    codes ^= sign
    return codes, lambda codes: mirror((codes ^ sign).view(signed)).view(values.dtype)


STATISTICS: dict[str, Callable[[Pixels], Array]] = {
    "count": lambda p: p.count,
    "sum": lambda p: p.sum,
    "min": lambda p: p.min,
    "max": lambda p: p.max,
    "range": lambda p: p.max - p.min,
    "mean": lambda p: p.sum / p.count,
    "std": Pixels.std,
    "median": lambda p: p.percentile(50),
    "iqr": lambda p: p.percentile(75) - p.percentile(25),
    "majority": lambda p: p.by_frequency(np.maximum),
    "minority": lambda p: p.by_frequency(np.minimum),
    "unique": Pixels.unique,
}


def parse_statistics(names: Iterable[str], extra: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Names as rasterstats spells them; `p90` is short for `percentile_90`."""
    known = [*STATISTICS, *extra]
    parsed = []
    for name in map(str.lower, names):
        match = re.fullmatch(r"(?:p|percentile_?)(\d{1,3}(?:\.\d+)?)", name)
        if match and float(match[1]) <= 100:
            parsed.append(f"percentile_{match[1]}")
        elif name in known:
            parsed.append(name)
        else:
            raise ParcelCropError("unknown_statistic", name=name, known=", ".join(known))
    if not parsed:
        raise ParcelCropError("no_statistic_chosen")
    return tuple(dict.fromkeys(parsed))
