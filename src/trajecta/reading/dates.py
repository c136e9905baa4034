"""Dates as people write them, with day and month told apart only on evidence."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Literal

DateOrder = Literal["day_first", "month_first"]
DateOrigin = Literal["spreadsheet", "sas", "stata", "r"]
DAYS_A_YEAR = 365.25
EPOCH = date(1970, 1, 1).toordinal()
_ORIGINS = {
    "spreadsheet": date(1899, 12, 30).toordinal(),
    "sas": date(1960, 1, 1).toordinal(),
    "stata": date(1960, 1, 1).toordinal(),
    "r": EPOCH,
}
# 1980 in a spreadsheet, and 2040 in SAS. A visit with a smaller number could be either's.
MIN_SPREADSHEET_DAY = 29_221

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DAY_THEN_NAME = re.compile(r"(\d\d?)[-/. ]*([a-z]{3})[a-z]*[-/., ]*(\d{4}|\d\d)")
_NAME_THEN_DAY = re.compile(r"([a-z]{3})[a-z]*[-/. ]*(\d\d?)[-/., ]+(\d{4}|\d\d)")
_FULL_YEAR = re.compile(r"\d{4}")
_SERIAL = re.compile(r"(-?\d{1,5})(\.\d+)?")
_YEAR_ALONE = re.compile(r"[-/]*(?:(\d\d?)/)?((?:18|19|20)\d\d)(?:-(\d\d|xx)(?:-xx)?|\.0)?")
TIME_OF_DAY = r"[T :]+\d\d?:\d\d.*$"


class AmbiguousDateError(ValueError):
    """Day and month could be either way round."""


class UnknownOriginError(ValueError):
    """The date is a count of days, and nothing says from when."""


def are_years(cells: Iterable[str]) -> bool:
    return all(_YEAR_ALONE.fullmatch(cell) for cell in cells)


def orders_shown(cells: Iterable[str]) -> set[DateOrder]:
    """The orders that these dates prove, by a part above 12 or by the dots of 31.01.2024."""
    orders: set[DateOrder] = set()
    for match in filter(None, map(_YEAR_LAST.fullmatch, cells)):
        if int(match[3]) > 12 >= int(match[1]):
            orders.add("month_first")
        elif int(match[1]) > 12 >= int(match[3]) or match[2] == ".":
            orders.add("day_first")
    return orders


def is_partial(cell: str) -> bool:
    """Whether a date that `read_day` accepts leaves out its century, month or day."""
    return bool(_YEAR_ALONE.fullmatch(cell)) or not _FULL_YEAR.search(cell)


def read_day(
    cell: str, order: DateOrder | None, role: str = "date", origin: DateOrigin | None = None
) -> int:
    """The date as a day number; ValueError if it is none. A number counts days from `origin`.

    A date of birth or death may lack its day or month, as studies withhold them: the middle is
    taken.
    """
    text, is_birth = cell.casefold(), role == "birth_date"
    serial = _SERIAL.fullmatch(text)
    if serial and origin:
        return _ORIGINS[origin] + int(serial[1])
    if role in ("birth_date", "death_date") and (match := _YEAR_ALONE.fullmatch(text)):
        month = (match[1] or match[3] or "").strip("x")
        return date(int(match[2]), int(month or 7), 15 if month else 1).toordinal()
    if serial and not _YEAR_ALONE.fullmatch(text):
        if int(serial[1]) < (10_000 if is_birth else MIN_SPREADSHEET_DAY):
            raise UnknownOriginError
        return _ORIGINS["spreadsheet"] + int(serial[1])
    if (match := _YEAR_FIRST.fullmatch(text)) and (match[2] or len(text) == 8):
        year, month, day = match[1], int(match[3]), int(match[4])
    elif match := _YEAR_LAST.fullmatch(text):
        year, month, day = match[4], int(match[1]), int(match[3])
        if order is None and month != day and max(month, day) <= 12:
            raise AmbiguousDateError
        if order == "day_first" or (order is None and month > 12):
            month, day = day, month
    elif match := _DAY_THEN_NAME.fullmatch(text):
        year, month, day = match[3], _MONTHS.index(match[2]) + 1, int(match[1])
    elif match := _NAME_THEN_DAY.fullmatch(text):
        year, month, day = match[3], _MONTHS.index(match[1]) + 1, int(match[2])
    else:
        raise ValueError
    century = 0 if len(year) == 4 else 1900 if is_birth or int(year) >= 69 else 2000
    return date(century + int(year), month, day).toordinal()
