"""The one reader under all text formats: delimited rows, however they were saved."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files.channels import find_signals, is_unit

LAYOUT_LINES = 200  # the layout is judged from this many lines
SEPARATORS = "\t;|,"  # the comma last: beside any other, it is a decimal mark
SPACES = " "
ONE_COLUMN = "\x1f"  # a separator that no line holds
MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})

_FILLER = SEPARATORS + ' \xa0"\x1a'  # Ctrl-Z ends files from old Windows programs
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
THOUSANDS = re.compile(r"-?[1-9]\d?[.,]\d{3}")
_HUNDREDS = re.compile(r"-?\d{3}")
_TWO_INTEGERS = re.compile(r"-?\d+(,\d+)?")
_ONE_NAME = re.compile(r"[^\s,]+(\s*[\[(].*[\])])?")


@dataclass(frozen=True)
class Table:
    """Rows of text, parsed a column at a time. `names` is empty without a header."""

    names: list[str]
    width: int
    separator: str
    rows: list[str]
    line_numbers: NDArray[np.intp]
    # The first empty line between rows that could as well be a row of missing samples.
    doubtful_line: int | None = None

    def fault(self, row: int, cause: str) -> FileError:
        return FileError(f"line {self.line_numbers[row]}: {cause}")

    def check_unbroken(self) -> None:
        """For samples that have no time but their place in the file."""
        if self.doubtful_line is not None:
            raise FileError(
                f"line {self.doubtful_line} is empty, and without a time column it may or may not "
                "be a missing sample; write NaN there, or delete the line"
            )

    def cell(self, row: int, column: int) -> str:
        cells = split(self.rows[row], self.separator)
        return cells[column] if column < len(cells) else ""

    def cells(self, column: int) -> list[str]:
        return [self.cell(row, column) for row in range(len(self.rows))]

    def numbers(self, column: int) -> Floats:
        """A column's values, with NaN for the missing ones."""
        try:
            values = np.loadtxt(
                self.rows,
                delimiter=None if self.separator == SPACES else self.separator,
                usecols=column,
                comments=None,
                ndmin=1,
            )
        except ValueError:
            return self._parse_cells(self.cells(column))
        # The look of a column in which 1.012 stands for a thousand and twelve.
        is_whole = values == np.round(values)
        is_large = np.abs(values) >= 100
        if is_large.any() and is_whole[is_large].all() and not is_whole[~is_large].all():
            self._check_thousands(self.cells(column), ".")
        return values

    def _parse_cells(self, cells: list[str]) -> Floats:
        self._check_thousands(cells, ",")
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                is_missing = cell.lower() in MISSING
                values[row] = math.nan if is_missing else float(cell.replace(",", "."))
            except ValueError:
                raise self.fault(row, f"{cell[:40]!r} is not a plain number") from None
        return values

    def _check_thousands(self, cells: list[str], mark: str) -> None:
        """Among values such as 998, the mark in 1,012 or 1.012 is hardly a decimal one."""
        marked = [row for row, cell in enumerate(cells) if mark in cell]
        if not marked or not all(THOUSANDS.fullmatch(cells[row]) for row in marked):
            return
        others = (cell for cell in cells if mark not in cell)
        if any("." in cell or _HUNDREDS.fullmatch(cell) for cell in others):
            raise self.fault(
                marked[0],
                f"the {mark!r} in {cells[marked[0]]!r} may mark decimals or thousands; "
                "save the file without thousands separators",
            )


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split(None if separator == SPACES else separator)
    else:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise FileError(f"{line[:40]!r} is not a row of a table: {error}") from error
    return [cell.strip() for cell in cells]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def read_lines(content: bytes) -> list[str]:
    """Bytes that are not UTF-8 do no harm in a title or a note; see `check_legible`."""
    if b"\0" in content:
        raise FileError("this is binary or UTF-16, and no known format; save tables as UTF-8 text")
    text = content.decode("utf-8-sig", errors="replace")
    return text.replace("\N{MINUS SIGN}", "-").splitlines()


def check_legible(text: str) -> None:
    """For text whose every letter counts, such as a unit or a person's name."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise FileError(f"{text[:60]!r} has a letter that is not UTF-8; save the file as UTF-8")


def first_filled(lines: list[str], first: int = 0) -> list[int]:
    """The lines, from `first` on, that a layout or a format is judged from."""
    filled = (index for index in range(first, len(lines)) if _is_filled(lines[index]))
    return list(islice(filled, LAYOUT_LINES))


def read_rows(lines: list[str], first: int, names: list[str] | None = None) -> Table:
    """The rows from line `first` on, for a format that has read its own header."""
    head = first_filled(lines, first)
    if not head:
        raise FileError("it is cut short: there are no samples under its header")
    sample = [lines[index] for index in head]
    separator = _find_separator(sample)
    width = len(names) if names else max(_width(split(line, separator)) for line in sample)
    return _collect_rows(lines, head[0], names or [], width, separator)


def find_header(lines: list[str], is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line that `is_header` knows; its cells need not be numbers."""
    for index in first_filled(lines):
        for separator in SEPARATORS + SPACES:
            if separator in lines[index] and is_header(
                names := _split_header(lines[index], separator)
            ):
                if not (below := first_filled(lines, index + 1)):
                    raise FileError("there are no rows under its header")
                return _collect_rows(lines, below[0], names, len(names), separator)
    return None


def read_table(lines: list[str]) -> Table:
    """Find the separator, the header and the rows. Any title above the header is passed over."""
    head = first_filled(lines)
    if not head:
        raise FileError("the file is empty")
    sample = [lines[index] for index in head]
    separator = _find_separator(sample)
    first = _find_first_row([split(line, separator) for line in sample])
    if _is_damaged_row(sample[:first], separator):
        first -= 1
    if separator == "," and _has_only_decimal_commas(sample, first):
        separator = ONE_COLUMN
    width = max(_width(split(line, separator)) for line in sample[first:])
    names = _find_names(sample[:first], separator, width)
    return _collect_rows(lines, head[first], names, len(names) or width, separator)


def _is_filled(line: str) -> bool:
    return bool(line.strip(_FILLER))


def _width(cells: list[str]) -> int:
    """Trailing separators add no columns."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _find_separator(sample: list[str]) -> str:
    # The later lines are data, whatever stands above them.
    rows = [re.sub(r'"[^"]*"', "0", line) for line in sample[len(sample) // 2 :]]
    for separator in SEPARATORS:
        if 2 * sum(separator in row for row in rows) > len(rows):
            spaced = separator == "," and re.search(r"\d,\d+ +-?\d+,\d", rows[-1])
            return SPACES if spaced else separator
    return SPACES if all(len(row.split()) > 1 for row in rows) else ONE_COLUMN


def _find_first_row(sample: list[list[str]]) -> int:
    """The first line that has numbers where most lines do."""
    shapes = [tuple(i for i, cell in enumerate(cells) if is_number(cell)) for cells in sample]
    usual = Counter(shape for shape in reversed(shapes) if shape).most_common(1)
    if not usual:
        raise FileError("it holds no rows of numbers, and is of no other known format")
    columns = usual[0][0]
    first = shapes.index(columns)
    # Earlier rows may have cells that are missing, or damaged: those are reported, not skipped.
    while first and _may_be_row(sample[first - 1], columns):
        first -= 1
    return first


def _may_be_row(cells: list[str], columns: tuple[int, ...]) -> bool:
    present = [cells[column] if column < len(cells) else "" for column in columns]
    return is_number(present[0]) or all(c.lower() in MISSING or is_number(c) for c in present)


def _is_damaged_row(above: list[str], separator: str) -> bool:
    """Whether the last line above the rows has digits, and stands under the true header."""
    if len(above) < 2 or not re.search(r"\d", above[-1]):
        return False
    upper, lower = (_split_header(line, separator) for line in above[-2:])
    return bool(find_signals(upper)) and not find_signals(lower) and not any(map(is_unit, lower))


def _has_only_decimal_commas(sample: list[str], first: int) -> bool:
    """Whether rows such as 0,25 are one column. Only a header can tell."""
    if not all(_TWO_INTEGERS.fullmatch(line.strip()) for line in sample[first:]):
        return False
    return first > 0 and _ONE_NAME.fullmatch(sample[first - 1].strip()) is not None


def _find_names(above: list[str], separator: str, width: int) -> list[str]:
    if not above:
        return []
    names = _split_header(above[-1], separator)
    if len(above) > 1 and all(is_unit(name) for name in names if name):
        units = dict(enumerate(unit.strip("[]()-") for unit in names))
        upper = _split_header(above[-2], separator)
        if len(upper) >= width:
            names = [f"{n} [{units[i]}]" if units.get(i) else n for i, n in enumerate(upper)]
    return names if len(names) >= width else []


def split_header(line: str) -> list[str]:
    """A header's names, where the line alone must show its separator."""
    return _split_header(line, next((s for s in SEPARATORS if s in line), SPACES))


def _split_header(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ")
    if separator == SPACES:
        line = re.sub(r"(?<! ) ++(?=[\[(])", "", line)
    cells = split(line, separator)
    return cells[: _width(cells)]


def _collect_rows(
    lines: list[str], first: int, names: list[str], width: int, separator: str
) -> Table:
    while not _is_filled(lines[-1]):
        lines.pop()
    rows = lines[first:]
    empty = [index for index, row in enumerate(rows) if not row.strip(_FILLER)]
    line_numbers = np.delete(np.arange(first + 1, len(lines) + 1), empty)
    is_double_spaced = bool((np.diff(line_numbers) == 2).all())
    doubtful = (first + index + 1 for index in empty if _may_be_cells(rows[index], width))
    doubtful_line = None if is_double_spaced else next(doubtful, None)
    rows = list(filter(_is_filled, rows)) if empty else rows
    table = Table(names, width, separator, rows, line_numbers, doubtful_line)
    _check_width(table)
    return table


def _may_be_cells(empty_row: str, width: int) -> bool:
    return bool(empty_row.strip(" ")) or (width == 1 and not empty_row)


def _check_width(table: Table) -> None:
    """A cell too many, as from a decimal comma, would shift the columns after it."""
    if table.separator == ONE_COLUMN:
        return
    for row, line in enumerate(table.rows):
        may_be_wide = line.rstrip(_FILLER).count(table.separator) >= table.width
        if may_be_wide and (width := _width(split(line, table.separator))) > table.width:
            raise table.fault(row, f"{width} cells, where the table has {table.width} columns")
