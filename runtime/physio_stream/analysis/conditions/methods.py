"""A paragraph for a paper's methods, from what a run of conditions really used."""

import platform
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from physio_stream.analysis.conditions.limits import Limits
from physio_stream.analysis.conditions.variability import BANDS_HZ, GRID_HZ
from physio_stream.signals import eda

_BEATS_FROM = {
    "ecg": "R waves were detected in the ECG",
    "ppg": "pulses were detected in the PPG, and used only where the pulse was clear",
    "rr": "beat intervals were taken as given",
}
_REFERENCES = {
    "Task Force, 1996": "Task Force of the European Society of Cardiology and the North American "
    "Society of Pacing and Electrophysiology. Heart rate variability: standards of measurement, "
    "physiological interpretation and clinical use. Circulation 1996;93:1043-1065.",
    "Welch, 1967": "Welch PD. The use of fast Fourier transform for the estimation of power "
    "spectra. IEEE Transactions on Audio and Electroacoustics 1967;15:70-73.",
    "Richman and Moorman, 2000": "Richman JS, Moorman JR. Physiological time-series analysis using "
    "approximate entropy and sample entropy. American Journal of Physiology: Heart and Circulatory "
    "Physiology 2000;278:H2039-H2049.",
    "Peng et al., 1995": "Peng CK, Havlin S, Stanley HE, Goldberger AL. Quantification of scaling "
    "exponents and crossover phenomena in nonstationary heartbeat time series. Chaos 1995;5:82-87.",
}


def methods_text(
    rows: Sequence[Mapping[str, Any]],
    limits: Limits,
    models: Iterable[str],
    baseline: str,
    corrected: int,
) -> str:
    """Describe how `rows` were made, with the references that the description cites.

    `models` gave their stress against `baseline`, which is in words. So many recordings had their
    beats `corrected`.
    """
    text = " ".join(_sentences(rows, limits, sorted(models), baseline, corrected))
    cited = [reference for key, reference in _REFERENCES.items() if key in text]
    return (
        "\n\n".join(textwrap.fill(each, 100, break_on_hyphens=False) for each in (text, *cited))
        + "\n"
    )


def _sentences(
    rows: Sequence[Mapping[str, Any]],
    limits: Limits,
    models: list[str],
    baseline: str,
    corrected: int,
) -> Iterator[str]:
    def given(*names: str) -> int:
        return sum(any(row[name] is not None for name in names) for row in rows)

    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba"))
    yield (
        f"Signals were analysed with physio-stream {version('physio-stream')} (Python "
        f"{platform.python_version()}, {libraries}), pooling each person's segments of a condition."
    )
    if sources := dict.fromkeys(row["beat_source"] for row in rows if row["beat_source"]):
        found = "; ".join(_BEATS_FROM[each] for each in sources)
        yield f"{found[0].upper()}{found[1:]}."
        if corrected:
            yield f"In {corrected} of the recordings, the beats came from a table of corrections."
        yield (
            "Ectopic beats, artefacts and minutes of irregular rhythm were excluded, and no beat "
            "was inserted. Time-domain and Poincaré measures (Task Force, 1996) took differences "
            f"only between neighbouring accepted intervals. These had to cover "
            f"{limits.coverage:.0%} of a condition, and the measures were given for "
            f"{given('rmssd_ms')} of {len(rows)} rows."
        )
    if given("lf_ms2", "hf_ms2", "sample_entropy", "dfa_alpha1"):
        yield (
            f"Measures that need the beats in order took segments that were {limits.whole:.0%} "
            f"covered, with no hole of over {limits.hole_s:g} s, and weighted them by length."
        )
    if given("lf_ms2", "hf_ms2"):
        (lf, hf) = ("{} to {} Hz".format(*BANDS_HZ[band]) for band in ("lf", "hf"))
        yield (
            f"Intervals were interpolated at {GRID_HZ} Hz by a quadratic spline, and their "
            "spectrum estimated with Hann windows of half the segment that overlapped by half "
            "(Welch, 1967). "
            f"LF power ({lf}) needed {limits.lf_s:g} s, and HF power ({hf}) {limits.hf_s:g} s."
        )
    if given("sample_entropy"):
        yield (
            "Sample entropy (Richman and Moorman, 2000) used m = 2 and r = 0.2 SD, on at least "
            f"{limits.entropy_beats:g} intervals."
        )
    if given("dfa_alpha1"):
        yield (
            "Detrended fluctuation analysis (Peng et al., 1995) used half-overlapping windows of "
            "4 to 11 "
            f"beats for alpha 1, on at least {limits.dfa_beats:g} intervals, and of 12 beats to "
            f"a tenth of the segment for alpha 2, on at least {3 * limits.dfa_beats:g}."
        )
    if given("eda_mean_us", "eda_foot_mean_us"):
        yield (
            f"Skin conductance was averaged to {eda.ROW_RATE_HZ:g} Hz. A response was scored from "
            f"trough to peak if it rose by {eda.MIN_RESPONSE_US:g} µS or more in "
            f"{eda.MIN_RISE_S:g} to {eda.MAX_RISE_S:g} s, and stood out from the recent noise."
        )
    if given("stress_mean"):
        yield f"The probability of stress came from {' or '.join(models)}, against {baseline}."
