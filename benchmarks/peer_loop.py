"""The loop that someone would write by hand around a beat detector: heart rate and RMSSD only.

python -m benchmarks.peer_loop sleepecg|neurokit2 INPUT OUTPUT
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


class Wearer:
    def __init__(self):
        self.window = np.empty(0, np.float32)
        self.chunks = []
        self.due_s = 0.0


def detector(name):
    if name == "sleepecg":
        from sleepecg import detect_heartbeats

        return detect_heartbeats
    import neurokit2 as nk

    def detect(ecg, rate):
        cleaned = nk.ecg_clean(ecg, sampling_rate=int(rate))
        return nk.ecg_findpeaks(cleaned, sampling_rate=int(rate))["ECG_R_Peaks"]

    return detect


def main(name, input_address, output_address):
    detect = detector(name)
    context = zmq.Context()
    packets, estimates = context.socket(zmq.PULL), context.socket(zmq.PUB)
    estimates.sndhwm = 0
    packets.bind(input_address)
    estimates.bind(output_address)
    addresses = (packets.last_endpoint.decode(), estimates.last_endpoint.decode())
    print("ready: input {}, output {}".format(*addresses), file=sys.stderr, flush=True)
    decode, encode = msgspec.msgpack.Decoder(Packet).decode, msgspec.json.Encoder().encode
    wearers = defaultdict(Wearer)
    while True:
        packet = decode(packets.recv())
        wearer = wearers[packet.wearer]
        wearer.chunks.append(packet.values)
        wearer.due_s = wearer.due_s or (packet.t // PERIOD_S + 1) * PERIOD_S
        if packet.t < wearer.due_s:
            continue
        fresh = np.frombuffer(b"".join(wearer.chunks), np.float32)
        wearer.window = np.concatenate([wearer.window, fresh])[-int(WINDOW_S * packet.rate) :]
        wearer.chunks.clear()
        intervals_ms = np.diff(detect(wearer.window, packet.rate)) * 1e3 / packet.rate
        message = {"wearer": packet.wearer, "kind": "heart", "end": wearer.due_s}
        if len(intervals_ms) > 2:
            message["status"] = "ok"
            message["values"] = {
                "hr_bpm": float(6e4 / intervals_ms.mean()),
                "rmssd_ms": float(np.sqrt(np.mean(np.diff(intervals_ms) ** 2))),
            }
        estimates.send_multipart([f"{packet.wearer}/heart/".encode(), encode(message)])
        wearer.due_s += PERIOD_S


if __name__ == "__main__":
    main(*sys.argv[1:])
