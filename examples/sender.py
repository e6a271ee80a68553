"""Send a minute of made-up beat intervals to a hub: python sender.py [HUB_INPUT]"""

import math
import sys
import time

from physio_stream import Sender

address = sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555"
beat_s = time.time() - 60

with Sender("example", address) as sender:
    for beat in range(75):
        interval_ms = 800 + 30 * math.sin(beat * math.tau / 5)
        beat_s += interval_ms / 1000
        sender.send("rr", [interval_ms], t=beat_s)  # t is the beat that ends the interval
    sender.event("end")
