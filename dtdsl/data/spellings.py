"""How people spell numbers, booleans, dates and missing values. Each function reads one text."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping

MISSING = ("", "?")
# Missing among numbers, dates or booleans, but ordinary text among texts. In lower case.
MARKERS = frozenset(
    (
        *("na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n", "-", "--", "."),
        *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "\u2013", "\u2014"),
    )
)
BOOLEANS: Mapping[str, bool] = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False),
}

MINUS = "\u2212"
_GAPS = " \u00a0\u202f\u2009'\u2019"
_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"


def _number_pattern(decimal: str, thousands: str) -> str:
    group, sign = f"[{thousands}{_GAPS}]", f"[-+{MINUS}]?"
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    if decimal == ",":  # lakhs and crores go with a decimal point
        grouped = grouped.partition("|")[0]
    digits = f"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    money = f"(?:{sign}[{_CURRENCIES}] ?{digits}|{sign}{digits}[ \u00a0]?[{_CURRENCIES}])"
    return f"^(?:{sign}{digits}(?:[eE]{sign}[0-9]+)?|{money}|[-+]?(?i:inf|infinity))$"


# By decimal mark, and written so that both Python and Polars can run them.
NUMBER_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
NUMBER_ORNAMENTS = {".": f"[,{_GAPS}{_CURRENCIES}]", ",": f"[.{_GAPS}{_CURRENCIES}]"}


def read_number(text: str, decimal: str = ".") -> float | None:
    """The number that a trimmed text spells, which may be an infinity."""
    if text.removeprefix("-").replace(decimal, "", 1).isdigit() and text.isascii():
        return float(text.replace(",", "."))
    if not re.fullmatch(NUMBER_PATTERNS[decimal], text, re.ASCII):
        return None
    return float(re.sub(NUMBER_ORNAMENTS[decimal], "", text).replace(",", ".").replace(MINUS, "-"))


_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: month for month, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_DATE = (
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(\d{4})(\d\d)(\d\d)|"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]|\. )"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(\d{1,4}))"
    r"(?:(?:T|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
DATE_ORDERS = ("dmy", "mdy", "ymd")


def read_dates(text: str, order: str | None = None) -> dict[str, datetime.date]:
    """The date that a trimmed text spells under each order that can read it.

    A spelling that shows its own order, such as 2024-03-04 or 4 Mar 2024, is the same under all.
    Year-first with a two-digit year is tried only when it is the `order` asked for.
    """
    found = re.fullmatch(_DATE, text, re.ASCII)
    if found is None:
        return {}
    parts = found.group(1, 2, 3) if found[1] else found.group(4, 6, 7)
    if len(parts[0]) == 4 and parts[0].isdigit():
        evident = "ymd"
    elif parts[0].isalpha():
        evident = "mdy"
    elif parts[1].isalpha():
        evident = "ymd" if order == "ymd" and len(parts[2]) < 4 else "dmy"
    elif found[5] == " ":
        return {}
    else:
        # Dates with dots put the day first, unless they cannot or the user says otherwise.
        is_day_first = "." in found[5] and (len(parts[2]) < 4 or _date(parts, "dmy"))
        orders = (order,) if order else ("dmy",) if is_day_first else ("dmy", "mdy")
        return {each: date for each in orders if (date := _date(parts, each))}
    date = _date(parts, evident)
    return {} if date is None else dict.fromkeys(DATE_ORDERS, date)


def has_time_of_day(text: str) -> bool:
    found = re.fullmatch(_DATE, text, re.ASCII)
    return bool(found and found[8] and not re.fullmatch(r"(?i)[0:.,]+|12[0:]+ ?am", found[8]))


def has_short_year(text: str) -> bool:
    found = re.fullmatch(_DATE, text, re.ASCII)
    return bool(found and found[7] and not re.search(r"\d{4}", f"{found[4]} {found[7]}"))


def _date(parts: tuple[str, ...], order: str) -> datetime.date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
        numbered = _MONTH_NUMBERS.get(month.lower()) or int(month)
        return datetime.date(century + int(year), numbered, int(day))
    except ValueError:
        return None


# A spreadsheet runs text that starts with one of these. Apostrophes count in, so that adding one
# can always be undone. A number, or a run of signs such as "+" or "--", runs nothing.
FORMULA = r"^'*\s*[-=+@]"
HARMLESS = r"^\s*(?:[-+]+|[=@]|[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?)\s*$"


def guarded(text: str) -> str:
    """The text in a form that a spreadsheet shows and does not run."""
    return f"'{text}" if re.match(FORMULA, text) and not re.match(HARMLESS, text) else text


def has_guards(text: str) -> bool:
    """Whether any cell in some lines of a file could have been guarded."""
    return "'" in text and bool(re.search(r"'\s*[-=+@]", text))


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and guarded(text[1:]) == text else text
