"""Split messages into shapes and numbers, and insert them. The view `estimates` joins them again.

Numbers are kept as the characters that were published, so nothing is rounded or printed anew.
"""

import json
import math
import re
import sqlite3
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec

from physio_stream.store.schema import CODES, DAY_S, MOST_PARTS
from physio_stream.wire import Estimate

# These share little text. And the last one of a topic can be looked up only among whole messages.
_KEPT_WHOLE = ("attention", "episode", "night", "notice", "trend")
_OPENING = re.compile(r'(.*?,"seq":)(\d+),"start":([1-9]\d*)\.0,"end":([1-9]\d*)\.0', re.ASCII)
_NUMBER = r"(?:\d+(?:\.\d+)?|null)"
_NUMBERS = re.compile(rf"(?<=[:\[])({_NUMBER}(?:,{_NUMBER})*)", re.ASCII)
# A space stands between two numbers. Longer runs of characters are replaced first.
_ENCODING = sorted(
    ((text.replace("%s", " "), code) for code, text in CODES.items()),
    key=lambda each: -len(each[0]),
)
_FLAT_CODES = bytes.maketrans(b",.e", b"BA?")  # an exponent must not pass for a hexadecimal digit
_NO_VALUES: dict[str, Any] = {}
_MOST_KNOWN = 200_000
# Many rows to a statement: the writer must win Python's lock back from the hub after each one.
_ROWS_PER_STATEMENT = (2048, 256, 16, 1)
_ADD_TOPICS = "INSERT OR IGNORE INTO estimate_topics (wearer, kind) VALUES {}"
_SHAPE_COLUMNS = 7 + MOST_PARTS
_ADD_SHAPES = f"""
INSERT INTO estimate_shapes
SELECT column1, (SELECT id FROM estimate_topics WHERE wearer = column2 AND kind = column3),
{", ".join(f"column{number + 1}" for number in range(3, _SHAPE_COLUMNS))} FROM (VALUES {{}})
"""
_TOPICS_OF_SHAPES = "SELECT json_group_object(id, topic) FROM estimate_shapes WHERE id >= ?"
_encode_lines = msgspec.json.Encoder().encode_lines


class Shape(msgspec.Struct, eq=False, gc=False):
    """A row of `estimate_shapes`. It is hashed by identity, which is quick."""

    columns: tuple[Any, ...]  # the wearer and kind, and then those after `topic`


class Packer:
    """Packs and inserts messages, and remembers their shapes. Each is stored when first needed."""

    def __init__(self) -> None:
        self._by_columns: dict[tuple[Any, ...], Shape] = {}
        self._by_fields: dict[tuple[Any, ...], Shape] = {}
        self._ids: dict[Shape, tuple[int, int]] = {}

    def clear(self) -> None:
        """Forget the shapes, as is needed after a rollback or after shapes were deleted."""
        for known in (self._by_columns, self._by_fields, self._ids):
            known.clear()

    def pack(self, estimates: Sequence[Estimate], messages: Sequence[bytes]) -> list[Any]:
        """Return the shape, end and content of each message, end to end.

        Most messages hold plain numbers only. Their fields then tell the shape, and their text is
        read only the first time.
        """
        if len(self._by_columns) > _MOST_KNOWN:
            self.clear()
        cells: list[Any] = []
        known, from_hex = self._by_fields, bytearray.fromhex
        for each, message, digits in zip(estimates, messages, _flat_digits(estimates), strict=True):
            start, end, values = each.start, each.end, each.values
            fields = (
                each.wearer, each.kind, each.run, each.status, each.reason, each.source, each.model,
                each.v, end - start, end // DAY_S, end % 1,
                type(start), type(end), each.quality is None, each.course is None, values is None,
                *(values or ()),
            )  # fmt: skip
            try:
                cells += known[fields], end, from_hex(digits + "B" if len(digits) & 1 else digits)
            except (KeyError, ValueError):
                shape, found = self._split(each, message.decode())
                if found is None:
                    cells += shape, end, message.decode()
                    continue
                if found == digits and each.course is None:
                    known[fields] = shape
                cells += shape, end, from_hex(found + "B" * (len(found) & 1))
        return cells

    def insert(
        self, database: sqlite3.Connection, cells: list[Any], rowids: Sequence[int] = ()
    ) -> None:
        """Insert what `pack` returned, in a transaction that has the write lock."""
        shapes, ends, contents = cells[::3], cells[1::3], cells[2::3]
        if new := [shape for shape in dict.fromkeys(shapes) if shape not in self._ids]:
            self._insert_shapes(database, new)
        ids = list(chain.from_iterable(map(self._ids.__getitem__, shapes)))
        columns = {"topic": ids[::2], "shape": ids[1::2], "end": ends, "content": contents}
        if rowids:
            columns["id"] = list(rowids)
        rows: list[Any] = [None] * (len(columns) * len(shapes))
        for place, column in enumerate(columns.values()):
            rows[place :: len(columns)] = column
        statement = f"INSERT INTO estimate_rows ({', '.join(columns)}) VALUES {{}}"
        execute_rows(database, statement, len(columns), rows)

    def _split(self, estimate: Estimate, text: str) -> tuple[Shape, str | None]:
        """Return the shape of `text` and its numbers' digits, or None if it must be kept whole."""
        columns: tuple[Any, ...] = estimate.wearer, estimate.kind, estimate.run
        columns += (math.modf(estimate.end / DAY_S)[1],)
        digits = None
        if estimate.kind not in _KEPT_WHOLE and (opening := _OPENING.match(text)):
            head, seq, start, end = opening.groups()
            pieces, span_s = _NUMBERS.split(text[opening.end() :]), int(end) - int(start)
            if len(pieces) < 2 * MOST_PARTS and 0 <= span_s < DAY_S <= int(end):
                columns += span_s, head, *map(sys.intern, pieces[::2])
                digits = " ".join([seq, *pieces[1::2]])
                for characters, code in _ENCODING:
                    digits = digits.replace(characters, code)
        return self._by_columns.setdefault(columns, Shape(columns)), digits

    def _insert_shapes(self, database: sqlite3.Connection, shapes: list[Shape]) -> None:
        query = "SELECT coalesce(max(id), 0) + 1 FROM estimate_shapes"
        (first,) = database.execute(query).fetchone()
        names = [name for shape in shapes for name in shape.columns[:2]]
        cells: list[Any] = []
        for number, shape in enumerate(shapes, first):
            cells += number, *shape.columns, *[None] * (_SHAPE_COLUMNS - 1 - len(shape.columns))
        execute_rows(database, _ADD_TOPICS, 2, names)
        execute_rows(database, _ADD_SHAPES, _SHAPE_COLUMNS, cells, most_rows=256)
        topics = json.loads(database.execute(_TOPICS_OF_SHAPES, (first,)).fetchone()[0])
        for number, shape in enumerate(shapes, first):
            self._ids[shape] = topics[str(number)], number


def execute_rows(
    database: sqlite3.Connection,
    statement: str,
    columns: int,
    cells: list[Any],
    most_rows: float = math.inf,
) -> None:
    """Run `statement` with the rows that `cells` holds end to end, in the place of its `{}`."""
    done, row = 0, f"({','.join('?' * columns)})"
    for rows in _ROWS_PER_STATEMENT:
        size = rows * columns
        while rows <= most_rows and len(cells) - done >= size:
            database.execute(statement.format(",".join([row] * rows)), cells[done : done + size])
            done += size


def _flat_digits(estimates: Sequence[Estimate]) -> list[str]:
    """The digits of each message, which are hexadecimal if its values are all plain numbers."""
    rows = [
        (each.seq, *(each.values or _NO_VALUES).values())
        if each.quality is None
        else (each.seq, *(each.values or _NO_VALUES).values(), each.quality)
        for each in estimates
    ]
    lines = (_encode_lines(rows) + b"[").replace(b"]\n[", b"\n").translate(_FLAT_CODES)
    return lines.replace(b"B1A0", b"F").replace(b"B0A", b"C").decode()[1:].split("\n")[:-1]
