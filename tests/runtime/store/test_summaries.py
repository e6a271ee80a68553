import time
from contextlib import closing

import msgspec
import pytest

from physio_stream.store import summaries
from physio_stream.store.imports import ImportStore
from physio_stream.store.reader import StoreReader
from physio_stream.store.retention import forget_rows, make_room
from physio_stream.store.summaries import COUNT, DAY_S, HIGH, LOW, TOTAL
from physio_stream.wire import Estimate

DAY = int(time.time() // DAY_S) - 10


def add(folder, *windows, wearer="ana"):
    """Each window is its end, in seconds into DAY, and its heart rate or its reason."""
    base = Estimate(1, wearer, "heart", "import", 0, 0, 0, "ok")
    with closing(ImportStore(folder)) as store:
        store.add_messages(
            msgspec.structs.replace(
                base,
                end=DAY * DAY_S + end_s,
                **{"reason": found} if isinstance(found, str) else {"values": {"hr_bpm": found}},
            )
            for end_s, found in windows
        )


def summed(folder, within_s=60):
    with closing(StoreReader(folder)) as store:
        found, left_out = summaries.sum_days(store, "ana", range(DAY, DAY + 3), within_s)
    sums = found["heart.hr_bpm"]
    return [
        sums[:, COUNT].sum(),
        sums[:, TOTAL].sum(),
        sums[:, LOW].min(),
        sums[:, HIGH].max(),
    ], left_out


def test_extremes_survive_and_a_window_that_came_again_counts_once(tmp_path):
    add(tmp_path, (5, 60), (10, "no_signal"), (10, 180), (15, "gap"), (DAY_S, 50), (DAY_S + 5, 70))
    assert summed(tmp_path, -1)[1] == 2
    assert summed(tmp_path) == summed(tmp_path, -1) == ([4, 360, 50, 180], 0)


@pytest.mark.parametrize("others", [0, 100])
def test_only_a_day_that_changed_is_summed_again(tmp_path, others):
    add(tmp_path, (5, 60), (DAY_S + 5, 70))
    summed(tmp_path)
    add(tmp_path, (DAY_S, 40))
    add(tmp_path, *[(DAY_S + 5 * n, 99) for n in range(others)], wearer="bo")
    assert summed(tmp_path, -1) == ([1, 70, 70, 70], 1)
    assert summed(tmp_path)[0] == [3, 170, 40, 70]


def test_summaries_are_deleted_with_their_messages_and_may_be_damaged(tmp_path):
    add(tmp_path, (5, 60), (2 * DAY_S + 5, 70))
    (kept := tmp_path / summaries.FILE_NAME).write_text("no database " * 100)
    assert summed(tmp_path) == summed(tmp_path) == summed(tmp_path, -1) == ([2, 130, 60, 70], 0)
    make_room(tmp_path, 9 * DAY_S)
    assert summed(tmp_path, -1) == ([1, 70, 70, 70], 1)
    forget_rows(tmp_path / "estimates.sqlite", "ana")
    assert not kept.exists()
