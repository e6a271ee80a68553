"""What the diary, the night's models and the saved profile add to an engine's time and memory."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.models.model import load_models
from physio_stream.sinks.store import Store
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording
from physio_stream.sources.playback import packets

WEARERS = 16
HOURS = 8
START_S = 1_798_848_000.0


def measure(mode, recording, models, store=None):
    """CPU microseconds per wearer-second, with the night's score; and the diary's kilobytes."""
    engine = Engine(mode, ["heart", "stress", "apnea", *(("sleep", "night") * bool(store))], models)
    if store:
        engine.use_memory(store)
    cut = [packet for _, packet in packets(recording, "", START_S, 5.0)]
    started_s, diary_kb = time.process_time(), 0.0
    for packet in cut:
        if packet.event and store:
            diary = engine._wearers["w0"]._keeper.diary
            diary_kb = sum(map(sys.getsizeof, (diary._table, diary._pages, diary._ends))) / 1e3
        for index in range(WEARERS):
            packet.wearer = f"w{index}"
            engine.feed(packet)
        found = [each for each in engine.collect() if each.kind in ("sleep", "night")]
        if store:
            store.add(found, list(map(wire.encode_estimate, found)))
    return 1e6 * (time.process_time() - started_s) / (WEARERS * HOURS * 3600), diary_kb


def main():
    models = load_models()
    others = [model for model in models if model.card.task in ("stress", "apnea")]
    print("| wearers | without, us a second | with | added | diary, KB |\n|---|---|---|---|---|")
    # A rate that never wanders is not taken for sleep, so in auto this wearer stays awake.
    recording = Recording([simulator.intervals(simulator.beat_times(3600 * HOURS, lambda _: 70))])
    for name, mode in (("awake", "auto"), ("asleep", "night")):
        runs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
                without_us = measure(mode, recording, others)[0]
                runs.append((without_us, *measure(mode, recording, models, store)))
        without_us, with_us, diary_kb = map(min, zip(*runs, strict=True))
        added_us = with_us - without_us
        print(f"| {name} | {without_us:.1f} | {with_us:.1f} | {added_us:.1f} | {diary_kb:.0f} |")


if __name__ == "__main__":
    main()
