"""Deleting from the store: cursors stay unique, and a full disk gets its space back."""

import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from physio_stream import wire
from physio_stream.store.queries import History
from physio_stream.store.retention import forget_rows
from physio_stream.store.writer import Store
from tests.runtime.store import test_packing
from tests.runtime.store.test_packing import hearts
from tests.support.stores import query
from tests.support.waiting import until


def add(store, count, wearer="ana", end_s=0.0):
    estimates = [
        wire.Estimate(1, wearer, "heart", "r", n, 0.0, end_s + n, "ok", {"text": "x" * 200})
        for n in range(count)
    ]
    store.add(estimates, list(map(wire.encode_estimate, estimates)))
    return store.flush()


def test_no_cursor_is_given_twice_after_a_wearer_is_forgotten(tmp_path):
    with closing(Store(tmp_path)) as store:
        add(store, 3), add(store, 40, "guest"), test_packing.add(store, hearts(10, "guest"))
        cursor = store.cursor()
    assert forget_rows(store.path, "guest") == 50
    assert b"guest" not in store.path.read_bytes()
    with closing(Store(tmp_path)) as store:
        add(store, 4)
    batch = History(tmp_path).messages(["heart"], cursor, None, 100, wearer="ana")
    assert len(batch["messages"]) == 4


@pytest.mark.parametrize("cursor", [0, 90, 395])
def test_a_wearers_messages_are_the_same_by_index_and_by_position(tmp_path, cursor):
    with closing(Store(tmp_path)) as store:
        for wearer in ("ana", "ben", "ben", "ana"):
            add(store, 100, wearer)
    batch = History(tmp_path).messages(["heart"], cursor, None, 1000, wearer="ana", start=49.5)
    expected = [row % 100 for row in range(cursor, 400) if row // 100 in (0, 3) and row % 100 >= 50]
    assert [wire.decode_estimate(each).seq for each in batch["messages"]] == expected


def test_shapes_and_names_go_with_their_last_messages(tmp_path):
    old_s = time.time() // 5 * 5 - 10 * 86_400
    with closing(Store(tmp_path)) as store:
        test_packing.add(store, hearts(600, "guest", old_s) + hearts(600, "ana", old_s))
        test_packing.add(store, hearts(1, "ana", old_s + 9 * 86_400))
    with closing(Store(tmp_path, 5 * 86_400)) as store:
        test_packing.add(store, hearts(1, "bo", old_s) + hearts(1, "ana", old_s + 9 * 86_400))
        until(lambda: query(tmp_path, "SELECT wearer FROM estimate_topics") == [("ana",)])
        assert query(tmp_path, "SELECT count(DISTINCT day) FROM estimate_shapes") == [(1,)]
        again = test_packing.add(store, hearts(1, "bo", old_s))  # its shape was remembered
        assert list(store.messages("bo")) == [again[0][3].encode()]


def fill_and_recover(folder):
    with closing(Store(folder)) as store:
        until((folder / "reserve").exists)
        while add(store, 2000):
            pass
    with closing(Store(folder, keep_s=86400)) as store:
        until(lambda: shutil.disk_usage(folder).free > 6 * 2**20)
        assert add(store, 2000, end_s=time.time())


def test_old_messages_are_deleted_from_a_full_disk(tmp_path):
    mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("needs the right to mount a small file system")
    command = [sys.executable, "-m", "tests.runtime.store.test_retention", tmp_path]
    subprocess.run([*on_small_disk, *command], check=True, cwd=Path(__file__).parents[3])


if __name__ == "__main__":
    fill_and_recover(Path(sys.argv[1]))
