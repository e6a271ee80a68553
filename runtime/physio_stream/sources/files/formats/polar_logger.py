"""Polar Sensor Logger: a table for each stream, stamped by the phone and often by the sensor."""

import re
from collections.abc import Sequence

from physio_stream.errors import FileError
from physio_stream.sources.files import channels, choice
from physio_stream.sources.files.formats import delimited
from physio_stream.sources.files.recording import Hints, Recording
from physio_stream.sources.files.text import time_columns
from physio_stream.sources.files.text.table import read_table

_PHONE_TIME = re.compile(r"phone[ _](data[ _]rx[ _])?timestamp", re.IGNORECASE)


def claims(head: list[str]) -> bool:
    """Tell whether a file's first lines, `head`, have the Polar Sensor Logger's phone clock."""
    return any(map(_PHONE_TIME.search, head))


def read(lines: Sequence[str], hints: Hints) -> Recording:
    """Read one stream, timed by the sensor's clock if there is one, and dated by the phone's."""
    table = read_table(lines)
    labels = [channels.parse_label(name) for name in table.names]
    stems = ["".join(label.words) for label in labels]
    phone = next((i for i, name in enumerate(table.names) if _PHONE_TIME.search(name)), None)
    if phone is None:
        raise FileError("its rows have more cells than its Polar Sensor Logger header has names")
    found = channels.find_signals(table.names)
    if "acc" in found and labels[found["acc"][0]].unit != "mg":  # [G] is gauss
        raise FileError("it holds a gyroscope or a magnetometer, and neither is used")
    if "channel0" in stems:
        found["ppg"] = [stems.index("channel0")]
    if "rr" in found and hints.signal is None:
        found.pop("hr", None)
    # The sensor's clock is steady, but counts from 2000 or from when it was last set.
    sensor = [column for column in time_columns.find_time_columns(table.names) if column != phone]
    found = choice.choose(table.names, hints, found, [*sensor, phone])
    return delimited.read_columns(table, found, [*sensor[:1], phone], hints, may_date=not sensor)
