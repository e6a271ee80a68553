"""Start a hub for each line of stdin, by forking: a hundred starts then cost one import."""

import os
import sys
import threading
from pathlib import Path

from physio_stream.engine import Engine
from physio_stream.hub.hub import Hub
from physio_stream.models.model import load_models
from tests.support.hubs import ANY

folder, kinds, models = Path(sys.argv[1]), ["heart", "stress"], load_models(None)
with Hub(Engine("day", kinds, models), ANY, ANY, folder) as hub:
    hub.load_kernels(["rr"])
for _ in sys.stdin:
    if os.fork() == 0:
        with Hub(Engine("day", kinds, models), ANY, ANY, folder, record=True) as hub:
            print(os.getpid(), hub.input_address, hub.output_address, flush=True)
            hub.run(threading.Event())
    os.wait()
    print("dead", flush=True)
