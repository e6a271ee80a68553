"""Print every wearer's heart rate as it comes: python subscriber.py [HUB_OUTPUT]"""

import sys

from physio_stream import subscribe

address = sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556"

with subscribe(kinds=["heart"], address=address) as estimates:
    print("listening", flush=True)
    for estimate in estimates:
        # Without values there is a reason. Show that, and never the last number.
        shown = f"{estimate.values['hr_bpm']:.0f} bpm" if estimate.values else estimate.reason
        print(f"{estimate.wearer}: {shown}", flush=True)
