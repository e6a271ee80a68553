"""`analyze --report`: one HTML file for all the recordings."""

import logging
from collections.abc import Iterable, Iterator
from datetime import timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from physio_stream import analysis
from physio_stream.cohort import Subject
from physio_stream.errors import FileError
from physio_stream.models.model import load_models
from physio_stream.report.document import Period, Reporter
from physio_stream.sources.files import Recording
from physio_stream.wire import Estimate

# A clock time with no zone was taken as UTC, and so is shown as the file had it.
_FILES_CLOCK = timezone(timedelta(), "by the file's clock")
_log = logging.getLogger(__name__)


class Analysed(NamedTuple):
    estimates: list[Estimate]
    start_is_naive: bool


def run_subject(settings: analysis.Settings, subject: Subject, recording: Recording) -> Analysed:
    return Analysed(analysis.run_subject(settings, subject, recording), recording.start_is_naive)


def reporting(
    results: Iterable[tuple[Subject, Analysed]], path: Path, models_folder: Path | None
) -> Iterator[tuple[Subject, list[Estimate]]]:
    """Pass the estimates on, and write their report after the last."""
    # A recording given where the report's name was forgotten must not be overwritten.
    if path.suffix.lower() not in (".html", ".htm") or not path.parent.is_dir():
        raise FileError(f"--report is a FILE.html in a folder that exists, not {str(path)!r}")
    models = load_models(models_folder)
    periods: list[Period] = []
    for subject, (estimates, is_naive) in results:
        reporter = Reporter(models, _FILES_CLOCK if is_naive else None)
        periods += reporter.recording(subject.wearer, estimates)
        yield subject, estimates
    if periods:
        try:
            path.write_text(Reporter(models).report(periods), encoding="utf-8")
        except OSError as error:
            raise FileError(f"cannot write the report {path}: {error.strerror}") from error
        _log.info("the report is in %s", path)
