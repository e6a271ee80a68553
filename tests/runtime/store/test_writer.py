from contextlib import closing

import pytest

from physio_stream import wire
from physio_stream.errors import HubError
from physio_stream.store.schema import FILE_NAME
from physio_stream.store.writer import Store
from tests.support.stores import query


def add(store, count, kind="heart"):
    estimates = [wire.Estimate(1, "ana", kind, "r", n, 0.0, 5.0 * n, "ok") for n in range(count)]
    store.add(estimates, list(map(wire.encode_estimate, estimates)))


def test_it_keeps_all_but_beats_across_restarts(tmp_path):
    for count in (2500, 3):
        with closing(Store(tmp_path)) as store:
            add(store, count)
            add(store, 5, "beat")
    assert query(tmp_path, "SELECT kind, count(*) FROM estimates GROUP BY 1") == [("heart", 2503)]


def test_what_could_not_be_written_is_counted(tmp_path, caplog):
    with closing(Store(tmp_path)) as store:
        query(tmp_path, "DROP TABLE estimate_rows")
        add(store, 7)
    assert "7 messages could not be written" in caplog.text


def test_a_newer_or_damaged_store_is_refused(tmp_path):
    query(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(HubError, match="upgrade"):
        Store(tmp_path)
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(HubError, match="--data-dir"):
        Store(tmp_path)
