"""Search the store's messages by wearer, kind, time and position."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from physio_stream import wire
from physio_stream.errors import HubError
from physio_stream.kinds import check_kinds
from physio_stream.store.reader import StoreReader
from physio_stream.store.schema import DAY_S

_SEARCHED_ROWS = 200_000  # for one batch, where no index helps
_RUN, _SEQ = "json_extract(message, '$.run')", "json_extract(message, '$.seq')"
_FILTERS = {
    "wearer": "wearer = ?",
    "start": "end > ?",
    "end": "end <= ?",
    "run": f"{_RUN} = ?",
    "first_seq": f"{_SEQ} >= ?",
    "last_seq": f"{_SEQ} <= ?",
}
_WEARERS = """
SELECT wearer,
max(iif(kind = 'heart', (SELECT max(end) FROM estimate_rows WHERE topic = its.id), NULL))
FROM estimate_topics AS its
WHERE wearer > '' AND EXISTS (SELECT 1 FROM estimate_rows WHERE topic = its.id) GROUP BY wearer
"""
_DAY_OF_RUN = """
SELECT {}(day) FROM estimate_shapes
WHERE topic = (SELECT id FROM estimate_topics WHERE wearer = ?1 AND kind = ?2) AND run = ?3
"""
_BY_ID = f"""
SELECT rowid FROM estimates WHERE wearer = ?1 AND kind = ?2
AND end > {DAY_S} * (({_DAY_OF_RUN.format("min")}) - 1)
AND end < {DAY_S} * (({_DAY_OF_RUN.format("max")}) + 1)
AND instr(message, '"run":' || json_quote(?3) || ',"seq":' || ?4 || ',') ORDER BY end DESC LIMIT 1
"""


class History:
    """The messages in the store in `folder`. Any thread may use it: each call connects anew."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def wearers(self) -> list[dict[str, Any]]:
        """Return each stored wearer's name, with the end of their last heart estimate."""
        with self.open() as store:
            return [{"wearer": name, "end": end} for name, end in store.rows(_WEARERS)]

    def cursor_after(self, message_id: str) -> int | None:
        """Return the cursor just after the message WEARER/KIND/RUN/SEQ, if that is stored."""
        with self.open() as store:
            rows = store.rows(_BY_ID, *message_id.split("/")) if message_id.count("/") == 3 else []
        return rows[0][0] if rows else None

    def messages(
        self, kinds: Collection[str], cursor: int, last_cursor: int | None, limit: int, **where: Any
    ) -> dict[str, Any]:
        """Read the next batch of messages, in the order of publishing.

        Args:
            kinds: The kinds to include.
            cursor: The row number after which to start.
            last_cursor: The last row number to include, or None to go up to the newest.
            limit: The most messages to return.
            **where: Any of `wearer`, `run`, `first_seq` and `last_seq`, and of `start` and `end`,
                the Unix times between which a message ends. One that is None is ignored.

        Returns:
            The `messages` as JSON, the `cursor` to go on from, and whether there may be `more`.
        """
        given = {_FILTERS[name]: value for name, value in where.items() if value is not None}
        filters, span = [f"kind IN ({_marks(kinds)})", *given], ["rowid > ?", "rowid <= ?"]
        with self.open() as store:
            newest = store.cursor() if last_cursor is None else min(store.cursor(), last_cursor)
            if _is_index_quicker(store, kinds, where, newest - cursor):
                tests, order, last = [*_unindexed(span), *filters], "+rowid", newest
            else:
                tests, order = [*span, *_unindexed(filters)], "rowid"
                last = min(newest, cursor + _SEARCHED_ROWS)
            query = (
                f"SELECT rowid, message FROM estimates WHERE {' AND '.join(tests)} "
                f"ORDER BY {order} LIMIT ?"
            )
            rows = store.rows(query, cursor, last, *kinds, *given.values(), limit + 1)
        cursor = rows[limit - 1][0] if len(rows) > limit else last
        messages = [msgspec.Raw(message) for _, message in rows[:limit]]
        return {"messages": messages, "cursor": cursor, "more": cursor < newest}

    def estimates(
        self, wearer: str, start_s: float, end_s: float, kinds: Collection[str] | None = None
    ) -> list[wire.Estimate]:
        """Return the estimates of `wearer` that end in a span of Unix time, as they were published.

        The span excludes `start_s` and includes `end_s`. By default, `kinds` is every kind.
        """
        kinds = check_kinds(kinds, of_a_hub=True)
        query = (
            f"SELECT message FROM estimates WHERE wearer = ? AND kind IN ({_marks(kinds)}) "
            "AND end > ? AND end <= ? ORDER BY +rowid"
        )
        with self.open() as store:
            rows = store.each_row(query, wearer, *kinds, start_s, end_s)
            return [wire.decode_estimate(message) for (message,) in rows]

    @contextmanager
    def open(self) -> Iterator[StoreReader]:
        """Connect for the length of a `with` block."""
        try:
            with closing(StoreReader(self.folder)) as store:
                yield store
        except (HubError, msgspec.DecodeError) as error:
            # Clients over HTTP see this, so it leaves out the store's path.
            raise HubError(f"cannot read the store: {error.__cause__ or error}") from error


def _is_index_quicker(
    store: StoreReader, kinds: Collection[str], where: dict[str, Any], rows_ahead: int
) -> bool:
    """The index is in order of time, so all its matches are read however late the cursor is."""
    if where.get("wearer") is None:
        return False
    most = min(rows_ahead, _SEARCHED_ROWS)
    given = {_FILTERS[n]: where[n] for n in ("wearer", "start", "end") if where.get(n) is not None}
    tests = " AND ".join([f"kind IN ({_marks(kinds)})", *given])
    query = f"SELECT count(*) FROM (SELECT 1 FROM estimates WHERE {tests} LIMIT ?)"
    return bool(store.rows(query, *kinds, *given.values(), max(most, 0))[0][0] < most)


def _unindexed(tests: list[str]) -> list[str]:
    return [f"+{test}" for test in tests]


def _marks(values: Collection[str]) -> str:
    return ",".join("?" * len(values))
