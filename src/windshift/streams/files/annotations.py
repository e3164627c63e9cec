"""The rows that people add to a table of data: units below the header, and totals at the end."""

import re
from collections.abc import Collection

from windshift.streams.files.spellings import is_number, looks_like_a_value
from windshift.streams.missing import NOT_A_VALUE

_TOTALS = re.compile(
    r"(grand |sub-?)?(totals?|sum|average|totale|totaal|summe|gesamt\w*|итого|合計|合计)\b.{0,20}",
    re.IGNORECASE,
)


def totals_word(cells: list[str]) -> str | None:
    """The word, such as Total, of a row that has it first and otherwise only numbers."""
    word, *others = [cell for cell in map(str.strip, cells) if cell] or [""]
    if not _TOTALS.fullmatch(word):
        return None
    return word if all(cell in NOT_A_VALUE or is_number(cell) for cell in others) else None


def is_units(row: list[str], below: list[list[str]], roles: Collection[int]) -> bool:
    """Whether it has no number where the rows below have, and none of their words.

    `roles` numbers the columns of ids, keys and classes.
    """
    over_numbers, has_role = [], False
    for column, (unit, *cells) in enumerate(zip(row, *below, strict=False)):
        unit, values = unit.strip(), {cell.strip() for cell in cells} - {"", *NOT_A_VALUE}
        if unit in values or (unit not in NOT_A_VALUE and looks_like_a_value(unit)):
            return False
        if unit and values and all(map(looks_like_a_value, values)):
            over_numbers.append(unit)
        elif unit and column in roles:
            has_role = True
    # An id or a class beside a single odd cell is more likely a row with a fault in it.
    words = [unit for unit in over_numbers if unit not in NOT_A_VALUE]
    return len(words) > 1 or (bool(over_numbers) and not has_role)
