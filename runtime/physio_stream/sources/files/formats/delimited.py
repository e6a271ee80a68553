"""Columns of numbers: one to a line, or a delimited table with or without a header."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import channels, choice, disk_arrays, plausibility, tracks
from physio_stream.sources.files.channels import BEATS
from physio_stream.sources.files.recording import TIME, Hints, Recording, Track
from physio_stream.sources.files.sampling_rate import SampleRun, find_runs
from physio_stream.sources.files.text import apps, interval_columns, row_order, time_columns
from physio_stream.sources.files.text.cells import are_comma_lists, is_number
from physio_stream.sources.files.text.lines import check_decoded
from physio_stream.sources.files.text.table import LAYOUT_LINES, Table, read_table
from physio_stream.sources.files.text.time_columns import SECONDS_PER_UNIT, Stamps
from physio_stream.wire import SIGNALS

MIN_RISING_SHARE = 0.8
MAX_EVEN_STEP_S = 900.0  # readings further apart stand alone
MIN_SUMMARY_STEP_S = 20 * 3600.0
WATCH_STEPS_S = (300, 600, 900, 1800, 3600)
MAX_BARE_STEP_S = 300.0  # readings further apart than this are more likely stamped in ms
MIN_PERSON_ROWS = 10
_PERSON = re.compile(r"(person|participant|subject|wearer|patient|user)(id|name|code)?|p?id")
ROW_COUNTERS = ("", "index", "sample", "samples", "n")


def read(lines: Sequence[str], hints: Hints) -> Recording:
    """Read a table, finding its signals and its time column by their names or from `hints`."""
    return read_from(read_table(lines), hints)


def read_from(table: Table, hints: Hints) -> Recording:
    """As `read`, for a `table` that is already split into its header and rows."""
    if hints == Hints(zone=hints.zone) and _holds_only_intervals(table):
        return read_columns(table, {"rr": [0]}, [], hints)
    clock_columns = _find_time_columns(table, hints)
    found = _choose(table, clock_columns, hints)
    check_one_person(table, hints)
    return read_columns(table, found, clock_columns, hints)


def read_columns(
    table: Table,
    found: dict[str, list[int]],
    clock_columns: list[int],
    hints: Hints,
    may_date: bool = True,
) -> Recording:
    """Read each signal from the columns that `found` gives, timed by the first clock column.

    The other clocks give the start, if the first has none or it is not one that `may_date`.
    """
    if BEATS in found:
        return _read_beats(table, found[BEATS][0], hints)
    times = _read_times(table, clock_columns, hints, may_date)
    read_tracks = tracks.gather(found, hints, partial(_read_signal, table, found, times))
    used = time_columns.with_date_column(table.names, clock_columns)
    roles = {TIME: used} | found
    if times is not None and "rr" in found:
        roles["rr"] = found["rr"] + interval_columns.find_blockers(table)
    listed = choice.listed(table.labels, roles)
    if times is None:
        return Recording(read_tracks, channels=listed)
    return Recording(
        read_tracks, times.start_s, [], times.start_is_naive, listed, times.clock_changes
    )


def _holds_only_intervals(table: Table) -> bool:
    """A line above the numbers may be a title; one that names a signal is believed instead."""
    if table.width != 1 or channels.find_signals(table.names):
        return False
    return plausibility.can_only_be_intervals(table.numbers(0, "ms"))


def check_one_person(table: Table, hints: Hints) -> None:
    """Refuse a table of several people. A column called `id` may instead number the rows."""
    claimed = {c for columns in choice.named(table.names, hints).values() for c in columns}
    for column, name in enumerate(apps.plain_names(table.names)):
        if column not in claimed and _PERSON.fullmatch(name):
            people = Counter(filter(None, table.cells(column)))
            if 1 < len(people) <= people.total() / MIN_PERSON_ROWS:
                raise FileError(
                    f"its column {table.names[column]!r} names {len(people)} people; give each a "
                    f"file, or use --channel {column + 1}=none if all rows are one person's"
                )


def _find_time_columns(table: Table, hints: Hints) -> list[int]:
    given = choice.named(table.labels, hints)
    if TIME in given or table.width == 1 or hints.signal == BEATS:
        return given.get(TIME, [])
    claimed = {column for columns in given.values() for column in columns}
    if table.names:
        found = time_columns.find_time_columns(table.names) or time_columns.find_by_content(table)
        return [column for column in found if column not in claimed]
    # Without a header, a first column too many is time if it rises as time does.
    is_spare = 0 not in claimed if given else table.width == choice.width_of(hints.signal) + 1
    if not is_spare or len(table.rows) < 2:
        return []
    if not is_number(table.cell(0, 0)):
        return [0]
    steps = np.diff(disk_arrays.excerpt(table.numbers(0)))
    return [0] if np.mean(steps > 0) > MIN_RISING_SHARE else []


def _choose(table: Table, clock_columns: list[int], hints: Hints) -> choice.Found:
    counters = [c for c, name in enumerate(table.names) if name.casefold() in ROW_COUNTERS]
    try:
        known = apps.find_app(table.names).find_signals(table.names)
        return choice.choose(table.labels, hints, known, [*clock_columns, *counters])
    except FileError:
        if hints.channels:
            raise
        # EDA and volts have the size of intervals in seconds too, so that is only suggested.
        is_alone = hints.signal is None and table.width == 1
        if is_alone and plausibility.can_only_be_intervals(table.numbers(0) * 1e3):
            cause = "no signal is named; for intervals in seconds, use --signal rr --unit s"
            raise FileError(cause) from None
        if table.names:
            raise
    if (signal := hints.signal) is None:
        raise choice.ask_for_signal("it has no column names")
    cause = (
        f"{table.rows[0][:40]!r} has {table.width - len(clock_columns)} columns of values, and "
        f"{signal} takes {choice.width_of(signal)}; pick one as in --channel 2={signal}, or name "
        f"the columns in a header row, as in 'time,{signal}'"
    )
    if table.separator == "," and table.width == 2:
        cause += f", or as '{signal}' alone if the commas are decimal marks"
    raise table.row_error(0, cause)


def _read_times(
    table: Table, clock_columns: list[int], hints: Hints, may_date: bool
) -> Stamps | None:
    if not clock_columns:
        return None
    times = time_columns.read_stamps(table, clock_columns[0], hints.zone)
    times = times if may_date else times._replace(start_s=None)
    for column in clock_columns[1:]:
        if times.start_s is None:
            start = time_columns.read_start(table, column, times.is_reversed)
            times = times._replace(start_s=start.start_s, start_is_naive=start.start_is_naive)
    if times.unit_is_known or hints.rate_hz is None or len(table.rows) < 2:
        return times
    # `--rate` tells what a bare time column counts: seconds, a part of them, or samples.
    steps = np.diff(times.times_s[: disk_arrays.SHORT_ROWS])
    step = np.median(steps) or np.mean(steps)
    rate_hz = hints.rate_hz
    unit_s = next((s for s in (1.0, 1e-3, 1e-6, 1e-9) if 0.5 < step * s * rate_hz < 2), 1.0)
    times_s = disk_arrays.apply(lambda t: t / rate_hz if step == 1 else t * unit_s, times.times_s)
    return times._replace(times_s=times_s)


def _describe(table: Table, columns: list[int]) -> tuple[str, str | None]:
    """The columns' names for a person, and their unit if the header gives one."""
    if not table.names:
        return f"column {', '.join(str(column + 1) for column in columns)}", None
    names = [table.names[column] for column in columns]
    unit = channels.parse_label(names[0]).unit
    check_decoded(unit or "")
    return f"column {', '.join(map(repr, names))}", unit


def _read_signal(
    table: Table, found: dict[str, list[int]], times: Stamps | None, signal: str, hints: Hints
) -> list[Track]:
    origin, unit = _describe(table, found[signal])
    make = partial(tracks.make_track, signal, unit=unit, hints=hints, origin=origin)
    if signal == "rr":
        if len(found) == 1 and hints.rate_hz is not None:
            raise FileError(
                "intervals have no rate, since each takes its own time; leave --rate out"
            )
        return _read_intervals(table, found[signal][0], times, make)
    own_unit = next(iter(SIGNALS[signal].units or [""]))
    columns = [table.numbers(column, own_unit) for column in found[signal]]
    values = columns[0]
    if len(columns) > 1:
        values = disk_arrays.joined(
            map(np.column_stack, zip(*map(disk_arrays.blocks, columns), strict=True))
        )
    if times is None:
        return [make(values, _hinted_rate(table, signal, values, hints))]

    values = values[::-1] if times.is_reversed else values
    # Beside a faster signal, a slower one fills only some of the rows.
    count = sum(_is_present(part).sum() for part in disk_arrays.blocks(values))
    is_sparse = 0 < 2 * count <= len(values)
    if is_sparse:
        present = disk_arrays.rows_where(_is_present, values)
        values, times = values[present], times._replace(times_s=times.times_s[present])
    if signal in tracks.READINGS:
        _check_readings(signal, origin, times, values, hints)
        times_s, rows = row_order.order_readings(times.times_s)
        values, times = values[rows], times._replace(times_s=times_s, is_rough=False)
        steps_s, least_s = np.diff(times_s), 1 / SIGNALS[signal].max_rate_hz
        if not (row_order.are_even(steps_s) and least_s <= np.median(steps_s) <= MAX_EVEN_STEP_S):
            return tracks.single_readings(make(values, None), times_s)
    elif times.is_rough and (order := row_order.sort_samples(times.times_s)) is not None:
        values, times = values[order], times._replace(times_s=times.times_s[order])
    rate_hz, runs = _timed_rate(times, signal, Hints() if is_sparse else hints)
    try:
        return tracks.split_samples(make(values, tracks.within_limits(signal, rate_hz)), runs)
    except tracks.UnusableSignalError as error:
        if times.unit_is_known or rate_hz >= SIGNALS[signal].min_rate_hz:
            raise
        advice = "if the time column is not in seconds, give --rate"
        raise tracks.UnusableSignalError(f"{error}; {advice}") from error


def _read_intervals(
    table: Table, column: int, times: Stamps | None, make: Callable[[Floats, None], Track]
) -> list[Track]:
    values = None
    # Read as numbers, 720,728 would be one interval, and an open end would lose its further cells.
    if not (table.has_open_end or (times is not None and _may_list_by_commas(table, column))):
        with suppress(FileError):
            values, rows = table.numbers(column, "ms"), np.arange(len(table.rows))
    if values is None:
        values, rows = table.lists(column, "ms")
    if times is not None and times.is_reversed:
        order = np.argsort(-rows, kind="stable")
        values, rows = values[order], len(table.rows) - 1 - rows[order]
    if (beats := interval_columns.rows_of_beats(values)) is not None:
        values, rows = values[beats], rows[beats]
    track = make(values, None)
    if times is None:
        return [track]
    is_blocked = interval_columns.blocked_rows(table)[:: -1 if times.is_reversed else 1]
    return interval_columns.place(track, rows, times, is_blocked, may_count_rows=not table.names)


def _may_list_by_commas(table: Table, column: int) -> bool:
    return are_comma_lists([c for c in islice(table.cells(column), LAYOUT_LINES) if "," in c])


def _check_readings(signal: str, origin: str, times: Stamps, values: Floats, hints: Hints) -> None:
    if np.isfinite(values).sum() < 2:
        return
    _check_bare_steps(times, values, hints)
    steps_s = np.diff(np.unique(disk_arrays.excerpt(times.times_s)))
    if len(steps_s) and np.median(steps_s) >= MIN_SUMMARY_STEP_S:
        raise tracks.UnusableSignalError(
            "its times are about a day apart, so these are summaries or lack the time of day; "
            "export one recording's own intervals or readings"
        )
    mean_hz = len(values) / max(np.ptp(times.times_s), 1.0)
    if signal == "hr" and plausibility.swings_as_a_wave(disk_arrays.excerpt(values), mean_hz):
        raise tracks.UnusableSignalError(f"{origin}: {plausibility.WAVE_AS_RATE}")


def _check_bare_steps(times: Stamps, values: Floats, hints: Hints) -> None:
    """A waveform in the wrong unit of time gets an impossible rate, but readings have no least."""
    if times.unit_is_known or hints.rate_hz is not None:
        return
    step = np.median(np.diff(disk_arrays.excerpt(times.times_s)))
    is_watchs_pace = np.isclose(step, WATCH_STEPS_S, rtol=0.02).any()
    is_beats_pace = np.isclose(step * np.nanmedian(disk_arrays.excerpt(values)), 60e3, rtol=0.02)
    if step > MAX_BARE_STEP_S and (is_beats_pace or not is_watchs_pace):
        raise tracks.UnusableSignalError(
            f"the time column steps by {step:g}; name it with its unit, as 'time_ms' or 'time_s'"
        )


def _is_present(values: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(values).reshape(len(values), -1).any(axis=1))


def _hinted_rate(table: Table, signal: str, values: Floats, hints: Hints) -> float:
    if hints.rate_hz is None:
        cause = f"it has {signal} but no time column; give the rate in Hz with --rate"
        if signal == "ppg" and plausibility.may_be_heart_rates(values):
            cause += ", and --signal hr if these are heart rates in bpm"
        raise FileError(cause)
    table.check_unbroken()
    return hints.rate_hz


def _timed_rate(times: Stamps, signal: str, hints: Hints) -> tuple[float, list[SampleRun]]:
    if signal in tracks.READINGS:
        rate_hz, runs = find_runs(times.times_s)
    else:
        rate_hz, runs = row_order.find_runs(times.times_s, times.is_rough)
    if hints.rate_hz is not None and not tracks.rates_agree(rate_hz, hints.rate_hz):
        raise FileError(
            f"--rate {hints.rate_hz:g} contradicts the time column, which shows {rate_hz:.5g} Hz; "
            "leave --rate out, or remove that column"
        )
    return rate_hz, runs


def _read_beats(table: Table, column: int, hints: Hints) -> Recording:
    origin, stated_unit = _describe(table, [column])
    unit = (hints.unit or stated_unit or "s").casefold()
    if unit not in SECONDS_PER_UNIT:
        raise FileError(f"beat times cannot be in {unit!r}; use --unit s or --unit ms")
    times = table.numbers(column)
    time_columns.check_order(table, column, times)
    times_s = times / hints.rate_hz if hints.rate_hz else times * SECONDS_PER_UNIT[unit]
    is_unix = time_columns.UNIX_RANGE_S[0] <= times_s[0] <= time_columns.UNIX_RANGE_S[1]
    start_s = float(times_s[0]) if is_unix else None
    track = tracks.track_of_beats(times_s - (start_s or 0.0), origin)
    return Recording([track], start_s, channels=choice.listed(table.labels, {BEATS: [column]}))
