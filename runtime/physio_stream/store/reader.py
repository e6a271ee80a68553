"""Read a store, even while a hub writes it."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from physio_stream import wire
from physio_stream.errors import HubError
from physio_stream.store.schema import FILE_NAME

_LAST_OF_EACH = """
SELECT message FROM estimates WHERE rowid IN (
    SELECT (SELECT max(id) FROM estimate_rows WHERE topic = its.id AND typeof(content) = 'text')
    FROM estimate_topics AS its WHERE kind = ? AND wearer > '')
AND iif(json_valid(message), json_extract(message, '$.values.state') != ?, 0) ORDER BY +wearer
"""
_SENDING = """
SELECT wearer FROM estimate_topics AS its WHERE kind = 'heart'
AND EXISTS (SELECT 1 FROM estimate_rows WHERE topic = its.id AND end BETWEEN ?1 AND ?1 + 3600)
AND NOT EXISTS (SELECT 1 FROM estimates WHERE wearer = its.wearer AND kind = 'attention'
    AND end > (SELECT max(end) FROM estimate_rows WHERE topic = its.id))
ORDER BY wearer
"""
_STRESS_SINCE = """
SELECT message FROM estimates WHERE wearer = ? AND kind = 'stress' AND end > ?
AND json_valid(message) AND json_extract(message, '$.run') = ? ORDER BY +rowid
"""


class StoreReader:
    """A read-only connection to the store in `folder`. Every failure is raised as a `HubError`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        read_only = f"{self.path.absolute().as_uri()}?mode=ro"
        try:
            self._reading = sqlite3.connect(read_only, uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise HubError(f"cannot read {self.path}: {error}; check --data-dir") from error

    def profile(self, wearer: str) -> bytes | None:
        """Return the saved profile of `wearer`, or None if there is none."""
        rows = self.rows("SELECT CAST(profile AS BLOB) FROM profiles WHERE wearer = ?", wearer)
        return rows[0][0] if rows else None

    def baseline_updates(self, wearer: str) -> list[tuple[int, bytes]]:
        """Return the numbered baseline updates since the saved profile of `wearer`, in order."""
        if self.rows("PRAGMA user_version") == [(1,)]:  # a reader upgrades nothing
            return []
        return self.rows(
            "SELECT number, CAST(lessons AS BLOB) FROM lessons WHERE wearer = ? ORDER BY number",
            wearer,
        )

    def epochs(self, wearer: str, first: int, stop: int) -> list[tuple[int, bytes]]:
        """Return the numbered epoch records of `wearer`, from epoch `first` to before `stop`."""
        return self.rows(
            "SELECT epoch, CAST(page AS BLOB) FROM pages "
            "WHERE wearer = ? AND epoch >= ? AND epoch < ? ORDER BY epoch",
            *(wearer, first, stop),
        )

    def nights(self, wearer: str, start_s: float, end_s: float, most: int) -> list[wire.Estimate]:
        """Return the last `most` nights of `wearer` that end in a span, as they were published.

        They lack their `course`, and a damaged one is left out.
        """
        rows = self.rows(
            "SELECT rowid, json_remove(message, '$.course') FROM estimates WHERE wearer = ? AND "
            "kind = 'night' AND end > ? AND end <= ? AND json_valid(message) "
            "ORDER BY end DESC LIMIT ?",
            *(wearer, start_s, end_s, most),
        )
        return [wire.decode_estimate(message) for _, message in sorted(rows)]

    def has_messages(self, wearer: str, kinds: Sequence[str], start_s: float, end_s: float) -> bool:
        """Return whether a message of `wearer`, of one of `kinds`, ends in a span."""
        query = (
            f"SELECT 1 FROM estimates WHERE wearer = ? AND kind IN ({','.join('?' * len(kinds))}) "
            "AND end > ? AND end <= ? LIMIT 1"
        )
        return bool(self.rows(query, wearer, *kinds, start_s, end_s))

    def has_values(self, wearer: str, kind: str, start_s: float, end_s: float) -> bool:
        """Return whether a message of `wearer` and `kind` that ends in a span has values."""
        query = (
            "SELECT 1 FROM estimates WHERE wearer = ? AND kind = ? AND end > ? AND end <= ? "
            """AND instr(message, '"status":"ok"') LIMIT 1"""
        )
        return bool(self.rows(query, wearer, kind, start_s, end_s))

    def last_end(self, wearer: str, kinds: Sequence[str]) -> float | None:
        """Return where the last message of `wearer` among `kinds` ends, if there is one."""
        query = "SELECT max(end) FROM estimates WHERE wearer = ? AND kind = ?"
        ends_s = [self.rows(query, wearer, kind)[0][0] for kind in kinds]
        return max((each for each in ends_s if each is not None), default=None)

    def notices(
        self, wearer: str, codes: Sequence[str], start_s: float, end_s: float, most: int
    ) -> list[wire.Estimate]:
        """Return the last `most` notices of `wearer` with one of `codes` in a span, last first."""
        rows = self.rows(
            "SELECT message FROM estimates WHERE wearer = ? AND kind = 'notice' AND end > ? AND "
            f"end <= ? AND ({' OR '.join(['instr(message, ?)'] * len(codes))}) "
            "ORDER BY end DESC LIMIT ?",
            *(wearer, start_s, end_s, *(f'"values":{{"code":"{code}"' for code in codes), most),
        )
        return [wire.decode_estimate(message) for (message,) in rows]

    def wearers_in_bed(self) -> list[str]:
        """Return the wearers whose saved profile has an open night."""
        return [name for (name,) in self.rows("SELECT wearer FROM profiles WHERE night_is_open")]

    def open_episodes(self) -> Iterator[tuple[wire.Estimate, list[wire.Estimate]]]:
        """Yield each episode that has not ended, with the `stress` messages of its run since."""
        for (message,) in self.rows(_LAST_OF_EACH, "episode", "ended"):
            started = wire.decode_estimate(message)
            rows = self.rows(_STRESS_SINCE, started.wearer, started.end, started.run)
            yield started, [wire.decode_estimate(stress) for (stress,) in rows]

    def standing_attention(self) -> list[wire.Estimate]:
        """Return the last `attention` message of each wearer whose trouble was not mended."""
        rows = self.rows(_LAST_OF_EACH, "attention", "ok")
        return [wire.decode_estimate(message) for (message,) in rows]

    def wearers_sending(self, since_s: float) -> list[str]:
        """Return the wearers with a heart message soon after `since_s`, and no trouble since."""
        return [name for (name,) in self.rows(_SENDING, since_s)]

    def cursor(self) -> int:
        """Return the row number of the newest message, or 0 if there is none."""
        return self.rows("SELECT max(id) FROM estimate_rows")[0][0] or 0

    def messages(self, wearer: str) -> Iterator[bytes]:
        """Yield the JSON of every message of `wearer`, in the order of publishing."""
        query = (  # so that only their numbers are sorted, and not years of text
            "SELECT CAST(message AS BLOB) FROM estimates "
            "WHERE rowid IN (SELECT rowid FROM estimates WHERE wearer = ?) ORDER BY rowid"
        )
        return (message for (message,) in self.each_row(query, wearer))

    def close(self) -> None:
        """Close the connection."""
        self._reading.close()

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """Return all rows of an SQL `query`. Only the store package writes SQL."""
        return list(self.each_row(query, *parameters))

    def each_row(self, query: str, *parameters: object) -> Iterator[Any]:
        """Yield the rows of an SQL `query` one at a time."""
        try:
            # Not the cursor itself: a reader who stops early would close it after its connection.
            yield from iter(self._reading.execute(query, parameters).fetchone, None)
        except sqlite3.Error as error:
            raise HubError(f"cannot read {self.path}: {error}") from error
