"""The calendar of a crop season."""

import datetime
from dataclasses import dataclass

from ..errors import ParcelCropError

DEFAULT_START = "09-01"


@dataclass(frozen=True)
class Season:
    """Sixteen months that are named by their harvest year, by default September to December.

    Observations are placed by their day of season, which is 0 on `start`. Another `start` moves
    the whole calendar: with 03-01, "1 April" stands for the southern hemisphere's 1 October.
    Without a `year`, it is found from the data.
    """

    year: int | None = None
    start: str = DEFAULT_START  # as month-day

    @staticmethod
    def day(date: str) -> int:
        """The day of season of a date in the harvest year, such as "1 April"."""
        months = "January February March April May June July August September October November"
        day, month = date.split()
        number = [*months.split(), "December"].index(month) + 1
        return (datetime.date(2002, number, int(day)) - datetime.date(2001, 9, 1)).days

    def first_date(self, year: int) -> datetime.date:
        """The date of day 0 in the season of a harvest year."""
        try:
            month, day = map(int, self.start.split("-"))
            first = datetime.date(2001, month, day)
        except ValueError:
            raise ParcelCropError("bad_season_start", start=self.start) from None
        years_ahead = (first + datetime.timedelta(HARVEST)).year - first.year
        return first.replace(year=year - years_ahead)

    def period(self, year: int) -> tuple[datetime.date, datetime.date]:
        """The first and the last date of the season of a harvest year."""
        first = self.first_date(year)
        return first, first + datetime.timedelta(LENGTH - 1)


LENGTH = Season.day("31 December") + 1
"""The number of days in a season."""

GROWING = (Season.day("1 March"), Season.day("31 October"))
"""The first and the last day of the growing season."""

HARVEST = Season.day("2 July")
"""The day whose calendar year names the season."""
