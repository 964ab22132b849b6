"""The doubtful parcels of a map as a list to work through."""

from dataclasses import dataclass, field


@dataclass
class Review:
    """Feature ids, worst first, and those of them on which the user has decided."""

    order: list[int] = field(default_factory=list)
    decided: set[int] = field(default_factory=set)
    place: int = -1  # of the last one shown

    def __post_init__(self) -> None:
        self._places = {fid: place for place, fid in enumerate(self.order)}

    def __contains__(self, fid: int | None) -> bool:
        return fid in self._places

    @property
    def left(self) -> int:
        return len(self.order) - len(self.decided)

    def visit(self, fid: int) -> None:
        self.place = self._places.get(fid, self.place)

    def record(self, fid: int, is_decided: bool) -> None:
        if fid in self:
            (self.decided.add if is_decided else self.decided.discard)(fid)

    def next(self) -> int | None:
        """The next that awaits a decision; after the last, those that were passed over."""
        count = len(self.order)
        ahead = (self.order[(self.place + step) % count] for step in range(1, count + 1))
        return next((fid for fid in ahead if fid not in self.decided), None)

    def previous(self) -> int | None:
        """The one before, decided or not."""
        return self.order[self.place - 1] if self.place > 0 else None
