"""The doubtful parcels of a map as a list to work through."""

from dataclasses import dataclass, field


@dataclass
class Review:
    """`order` lists feature ids, worst first. `decided` holds those whose crop the user set."""

    order: list[int] = field(default_factory=list)
    decided: set[int] = field(default_factory=set)
    position: int = -1  # This is the index in `order` of the last parcel shown.

    def __post_init__(self) -> None:
        self._positions = {fid: position for position, fid in enumerate(self.order)}

    def __contains__(self, fid: int | None) -> bool:
        return fid in self._positions

    @property
    def left(self) -> int:
        return len(self.order) - len(self.decided)

    def visit(self, fid: int) -> None:
        self.position = self._positions.get(fid, self.position)

    def record(self, fid: int, is_decided: bool) -> None:
        if fid in self:
            (self.decided.add if is_decided else self.decided.discard)(fid)

    def next(self) -> int | None:
        """The next undecided parcel. After the last one, it returns to those that were skipped."""
        count = len(self.order)
        ahead = (self.order[(self.position + step) % count] for step in range(1, count + 1))
        return next((fid for fid in ahead if fid not in self.decided), None)

    def previous(self) -> int | None:
        """The previous parcel, whether or not it is decided."""
        return self.order[self.position - 1] if self.position > 0 else None
