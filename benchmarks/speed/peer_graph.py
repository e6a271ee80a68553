"""The peer loop as an ezmsg graph: two units in one process, which is ezmsg's cheapest layout.

python -m benchmarks.speed.peer_graph sleepecg|neurokit2 INPUT OUTPUT
"""

import sys
from collections import defaultdict

import ezmsg.core as ez
import zmq.asyncio
from ezmsg.core.graphserver import GraphServer

from benchmarks.speed.peer_loop import Packet, Wearer, decode, detector, listen


def main(name, *addresses):
    detect, wearers = detector(name), defaultdict(Wearer)
    packets, estimates = listen(zmq.Context(), *addresses)

    class Source(ez.Unit):
        OUTPUT = ez.OutputStream(Packet)

        @ez.publisher(OUTPUT)
        async def receive(self):
            awaitable = zmq.asyncio.Socket.from_socket(packets)
            while True:
                yield self.OUTPUT, decode(await awaitable.recv())

    class Heart(ez.Unit):
        INPUT = ez.InputStream(Packet)

        @ez.subscriber(INPUT)
        async def take(self, packet):
            if frames := wearers[packet.wearer].take(packet, detect):
                estimates.send_multipart(frames)

    # A server of its own, or ezmsg would join any graph that runs on this machine.
    server = GraphServer()
    server.start(("127.0.0.1", 0))
    source, heart = Source(), Heart()
    try:
        ez.run(
            {"SOURCE": source, "HEART": heart},
            connections=[(source.OUTPUT, heart.INPUT)],
            graph_address=server.address,
        )
    finally:
        server.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
