"""The loop that someone would write by hand around a beat detector: heart rate and RMSSD only.

python -m benchmarks.speed.peer_loop sleepecg|neurokit2 INPUT OUTPUT
"""

import sys
from collections import defaultdict

import msgspec
import numpy as np
import zmq

WINDOW_S = 60
PERIOD_S = 5


class Packet(msgspec.Struct):
    wearer: str
    t: float
    rate: float
    values: bytes


class JsonPacket(Packet):
    values: list[float]


_from_msgpack = msgspec.msgpack.Decoder(Packet).decode
_from_json = msgspec.json.Decoder(JsonPacket).decode


def decode(frame):
    if frame[:1] != b"{":
        return _from_msgpack(frame)
    packet = _from_json(frame)
    packet.values = np.array(packet.values, np.float32).tobytes()
    return packet


class Wearer:
    def __init__(self):
        self.window = np.empty(0, np.float32)
        self.chunks = []
        self.due_s = 0.0

    def take(self, packet, detect):
        """The frames of a message, if one falls due."""
        self.chunks.append(packet.values)
        self.due_s = self.due_s or (packet.t // PERIOD_S + 1) * PERIOD_S
        if packet.t < self.due_s:
            return None
        fresh = np.frombuffer(b"".join(self.chunks), np.float32)
        self.window = np.concatenate([self.window, fresh])[-int(WINDOW_S * packet.rate) :]
        self.chunks.clear()
        message = {"wearer": packet.wearer, "kind": "heart", "end": self.due_s}
        self.due_s += PERIOD_S
        intervals_ms = np.diff(detect(self.window, packet.rate)) * 1e3 / packet.rate
        if len(intervals_ms) > 2:
            message["status"] = "ok"
            message["values"] = {
                "hr_bpm": float(6e4 / intervals_ms.mean()),
                "rmssd_ms": float(np.sqrt(np.mean(np.diff(intervals_ms) ** 2))),
            }
        return [f"{packet.wearer}/heart/".encode(), msgspec.json.encode(message)]


def detector(name):
    if name == "sleepecg":
        from sleepecg import detect_heartbeats

        return detect_heartbeats
    import neurokit2 as nk

    def detect(ecg, rate):
        cleaned = nk.ecg_clean(ecg, sampling_rate=int(rate))
        return nk.ecg_findpeaks(cleaned, sampling_rate=int(rate))["ECG_R_Peaks"]

    return detect


def listen(context, input_address, output_address):
    packets, estimates = context.socket(zmq.PULL), context.socket(zmq.PUB)
    estimates.sndhwm = 0
    packets.bind(input_address)
    estimates.bind(output_address)
    addresses = (packets.last_endpoint.decode(), estimates.last_endpoint.decode())
    print("ready: input {}, output {}".format(*addresses), file=sys.stderr, flush=True)
    return packets, estimates


def main(name, *addresses):
    detect, wearers = detector(name), defaultdict(Wearer)
    packets, estimates = listen(zmq.Context(), *addresses)
    while True:
        packet = decode(packets.recv())
        if frames := wearers[packet.wearer].take(packet, detect):
            estimates.send_multipart(frames)


if __name__ == "__main__":
    main(*sys.argv[1:])
