"""Two laboratory stress studies on Empatica E4 wristbands, labelled by their segment tables."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from physio_stream.models.card import DataCredit
from physio_stream.sources.files import Hints, read_recording
from physio_training.datasets.session import ODC_BY, PHYSIONET, DataSet, Session, Span


def _load(name: str, root: Path) -> Iterator[Session]:
    spans: dict[tuple[str, str], list[Span]] = {}
    with (root / "derived" / "segments.csv").open() as table:
        for row in csv.DictReader(table):
            label = "stress" if row["stress"] == "1" else "calm"
            if "AEROBIC" in row["recording"]:
                label = "exercise"
            span = Span(float(row["start_s"]), float(row["end_s"]), label, row["condition"])
            spans.setdefault((row["person"], row["recording"]), []).append(span)
    for (person, folder), found in spans.items():
        read = partial(read_recording, root / folder, Hints())
        yield Session(name, folder, person, read, tuple(found))


WEARABLE_STRESS = DataSet(
    DataCredit(
        "wearable-stress",
        ODC_BY,
        "Hongn A, Bosch F, Prado L, Bonomini P. Wearable Device Dataset from Induced Stress and "
        f"Structured Exercise Sessions, 2025, doi:10.13026/he0v-tf17. {PHYSIONET}",
        "https://physionet.org/content/wearable-device-dataset/",
    ),
    marker="Stress_Level_v1.csv",
    load=partial(_load, "wearable-stress"),
)
STRESS_PREDICT = DataSet(
    DataCredit(
        "stress-predict",
        "MIT, (c) 2022 Talha Iqbal",
        "Iqbal T, Simpkin AJ, Roshan D, et al. Stress Monitoring Using Wearable Sensors: A Pilot "
        "Study and Stress-Predict Dataset. Sensors 22(21):8135, 2022. Iqbal T et al., J Med Biol "
        "Eng 42:242-252, 2022.",
        "https://doi.org/10.3390/s22218135",
    ),
    marker="Raw_data/S01/BVP.csv",
    load=partial(_load, "stress-predict"),
)
