"""Real recordings that no detector was tuned to, looped and sent as the packets of many wearers."""

from dataclasses import replace
from functools import cache
from operator import itemgetter

import msgspec
import numpy as np
from scipy.signal import resample_poly

from benchmarks.data import data_set
from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.clock import TICK_S
from physio_stream.sources.files import Hints, Recording, Track, read_recording
from physio_stream.sources.replay.packetize import packets

START_S = 1_798_848_000.0
ECG_HZ = 130
ECG_PACKET_S = 73 / ECG_HZ  # as a Polar H10 sends it
LENGTH_S = 1260
_ECG_VARIANTS = 136
_OTHER_VARIANTS = 20
_WRIST_SIGNALS = ("ppg", "acc", "eda")
_STILL_S, _LEAST_STILL_SHARE = 240, 0.95


class Crowd:
    """Wearers take the recordings in turn, and each recording's packets fall at their own times."""

    def __init__(self, recordings, packet_s):
        self._count = len(recordings)
        self._cut = []
        for index, recording in enumerate(recordings):
            late_s = packet_s * (index * 0.618 % 1)
            for complete_s, packet in packets(recording, "", START_S + late_s, packet_s):
                if packet.event is None:
                    self._cut.append((late_s + complete_s, index, packet))
        self._cut.sort(key=itemgetter(0))

    def timed_frames(self, wearers, from_s, to_s, as_json=False):
        """In the order of sending: when each packet is complete, its wearer, and its frame."""
        encode = msgspec.json.encode if as_json else wire.encode_packet
        names = [f"w{number}" for number in range(wearers)]
        for complete_s, index, packet in self._cut:
            if from_s < complete_s <= to_s and index < wearers:
                if as_json:
                    values = np.frombuffer(packet.values, "<f4").astype(float).round(3).tolist()
                    packet = msgspec.structs.replace(packet, values=values)
                for packet.wearer in names[index :: self._count]:
                    yield complete_s, packet.wearer, encode(packet)

    def frames(self, wearers, from_s, to_s, as_json=False):
        return map(itemgetter(2), self.timed_frames(wearers, from_s, to_s, as_json))


def bedtimes(wearers):
    """Frames that put a third of the wearers to bed."""
    events = (wire.Packet(f"w{n}", event="mode", value="night") for n in range(2, wearers, 3))
    return map(wire.encode_packet, events)


@cache
def resting_ecgs():
    """eegmat's people, about three minutes each, in mV; but for two, who have no clear beats."""
    paths = sorted(data_set("eegmat").rglob("Subject*_1.edf"))
    paths = [path for person, path in enumerate(paths) if person not in (2, 13)]
    tracks = [read_recording(path, Hints("ecg")).tracks[0] for path in paths]
    return [resample_poly(track.values, ECG_HZ, round(track.rate_hz)) for track in tracks]


def looped(values, count):
    """`count` rows of `values`, resized at each turn: an exact loop would count as stuck."""
    turns, rows = np.divmod(np.arange(count), len(values))
    return (values[rows].T * (1 + 0.01 * (turns % 7))).T.astype(values.dtype)


def long_ecg(hours):
    return looped(np.concatenate(resting_ecgs()), round(hours * 3600 * ECG_HZ))


@cache
def chest_straps():
    ecgs = resting_ecgs()
    shifted = (np.roll(ecgs[index % len(ecgs)], -997 * index) for index in range(_ECG_VARIANTS))
    tracks = (Track("ecg", looped(ecg, LENGTH_S * ECG_HZ), ECG_HZ) for ecg in shifted)
    return Crowd([Recording([track]) for track in tracks], ECG_PACKET_S)


def interval_strap(index, seconds):
    """One of ucddb's patients, from an hour into the night."""
    path = sorted(data_set("ucddb").rglob("ucddb*_beats.txt"))[index]
    track = read_recording(path, Hints("beats")).tracks[0]
    values = looped(track.values[4000:], 2 * seconds)
    return Recording([replace(track, values=values, offset_s=0)])


@cache
def interval_straps():
    return Crowd([interval_strap(index, LENGTH_S) for index in range(_OTHER_VARIANTS)], 1.0)


@cache
def still_wrists():
    """Of each of Stress-Predict's Empatica E4s, the four minutes with the most heart rates.

    Over whole recordings, moving hands leave half of the windows without one. People whose best
    minutes also fall short are left out.
    """
    found = []
    for folder in sorted(data_set("stress-predict").glob("Raw_data/S*")):
        tracks = [t for t in read_recording(folder, Hints()).tracks if t.signal in _WRIST_SIGNALS]
        engine = Engine(only=["heart"])
        for _, packet in packets(Recording(tracks), "w", 0.0, 5.0):
            engine.feed(packet)
        hearts = [each for each in engine.collect() if each.kind == "heart"]
        ticks = _STILL_S // TICK_S
        shares = np.convolve([each.status == "ok" for each in hearts], [1 / ticks] * ticks, "valid")
        if shares.max() > _LEAST_STILL_SHARE:
            from_s = max(hearts[shares.argmax()].end - TICK_S, 0)
            found.append([_excerpt(track, from_s, _STILL_S) for track in tracks])
    return found


def _excerpt(track, from_s, seconds):
    first = round(from_s * track.rate_hz)
    return Track(
        track.signal, track.values[first:][: round(seconds * track.rate_hz)], track.rate_hz
    )


def _looped_tracks(tracks, seconds):
    return [replace(t, values=looped(t.values, round(seconds * t.rate_hz))) for t in tracks]


def wristband(index, seconds):
    """Pulse at 64 Hz, motion at 32 Hz and skin conductance at 4 Hz."""
    return Recording(_looped_tracks(still_wrists()[index], seconds))


@cache
def wristbands():
    return Crowd([wristband(index, LENGTH_S) for index in range(len(still_wrists()))], 1.0)


def ring(index, seconds):
    """A pulse rate and SpO2 each second, from one of hugcdn-oxi's nights, an hour into it."""
    path = sorted(data_set("hugcdn-oxi").glob("derived/*_beats.txt"))[2 * index]
    beats_s, oxygen = np.loadtxt(path), np.loadtxt(str(path).replace("_beats", "_spo2"))
    # Like a ring's, the rate is the mean of the last few beats, in whole bpm.
    rates = np.interp(np.arange(len(oxygen)), beats_s[4:], 240 / (beats_s[4:] - beats_s[:-4]))
    columns = {"hr": rates.round(), "spo2": oxygen}
    return Recording(
        [Track(name, np.resize(x[3600:], seconds).astype("f4"), 1) for name, x in columns.items()]
    )


@cache
def rings():
    return Crowd([ring(index, LENGTH_S) for index in range(_OTHER_VARIANTS)], 1.0)
