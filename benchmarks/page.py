"""How long each view of the page takes with a year stored, and what it costs the live estimates.

It needs Chromium, and 3 GB of disk.
"""

import json
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect, sync_playwright

from physio_stream import wire
from physio_stream.store.imports import ImportStore
from tests.support import running_hub
from tests.support.web import Client

DAY_S, DAYS, WARD = 86_400, 365, 1000
VIEWS = {
    "Today": {},
    "Charts, a day": {"view": "charts", "last": DAY_S},
    "Charts, a week": {"view": "charts", "last": 7 * DAY_S},
    "Charts, a year": {"view": "charts", "last": DAYS * DAY_S},
    "Trends, a year": {"view": "trends", "last": DAYS * DAY_S},
    "Check-ins": {"view": "checkins"},
    "Wearers": {"wearer": "", "view": "ward"},
}
_FILL = """
WITH RECURSIVE times(t) AS (SELECT :start UNION ALL SELECT t + :step FROM times WHERE t < :end)
INSERT INTO estimates (wearer, kind, end, message) SELECT 'ana', :kind, t,
json_set(:message, '$.start', t - 60, '$.end', t, :path, :least + :range * (t % 997) / 997)
FROM times
"""


def store_a_year(folder):
    now_s = int(time.time()) // 10 * 10
    with closing(ImportStore(folder)) as store:
        nights = []
        for end_s in range(now_s - 3600, now_s - DAYS * DAY_S, -DAY_S):
            values = {"sleep_min": 430, "hr_bpm": 55 + end_s % 7, "rmssd_ms": 40 + end_s % 11}
            night = wire.Estimate(1, "ana", "night", "a", 0, end_s - 28_800, end_s, "ok", values)
            night.course, night.source = {"stages": "wldr" * 240}, "ecg"
            nights.append(night)
        store.add_messages(nights)
    with closing(sqlite3.connect(folder / "estimates.sqlite")) as database, database:
        for kind, step_s, name, least, spread in (
            ("heart", 5, "hr_bpm", 50.0, 60.0),
            ("stress", 10, "probability", 0.0, 1.0),
        ):
            message = {"v": 1, "wearer": "ana", "kind": kind, "run": "a", "seq": 0, "status": "ok"}
            span = {"start": now_s - DAYS * DAY_S, "end": now_s, "step": step_s}
            fields = {"kind": kind, "message": json.dumps(message), "path": f"$.values.{name}"}
            database.execute(_FILL, span | fields | {"least": least, "range": spread})


@contextmanager
def live_ward(api):
    """Send each wearer's rate every 5 s, and gather how long the engine takes over each lot."""
    waits_ms, is_done = [], False

    def send():
        while not is_done:
            lot = range(len(waits_ms) % 50, WARD, 50)
            head = {"signal": "hr", "rate": 1, "t": time.time() - 5}
            rates = np.random.default_rng().integers(60, 70, 5).tolist()
            started_s = time.perf_counter()
            api.send([head | {"wearer": f"w{each}", "values": rates} for each in lot])
            waits_ms.append(1e3 * (time.perf_counter() - started_s))
            time.sleep(max(0.1 - waits_ms[-1] / 1e3, 0))

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield waits_ms
        finally:
            is_done = True
            sending.result()


def drawn_s(browser, url):
    with browser.new_page() as page:
        started_s = time.perf_counter()
        page.goto(url)
        page.wait_for_function(
            "() => document.querySelector('h1') && !document.querySelector('[data-piece]:empty')"
        )
        took_s = time.perf_counter() - started_s
        expect(page.get_by_text("Still reading")).to_have_count(0, timeout=600_000)
        return took_s, time.perf_counter() - started_s


def main(folder):
    store_a_year(folder)
    with running_hub("--data-dir", str(folder)) as hub, sync_playwright() as driver:
        api, browser = (
            Client(hub.page),
            driver.chromium.launch(executable_path=shutil.which("chromium")),
        )
        with live_ward(api) as waits_ms:
            time.sleep(20)
            print(f"unwatched: the longest wait of a packet is {max(waits_ms[100:]):.0f} ms")
            for name, place in VIEWS.items():
                url, count = f"{api.url}#{urlencode({'wearer': 'ana'} | place)}", len(waits_ms)
                (first_s, whole_s), (again_s, _) = drawn_s(browser, url), drawn_s(browser, url)
                print(
                    f"{name}: {first_s:.2f} s, whole after {whole_s:.2f} s, again {again_s:.2f} s;",
                    f"the longest wait of a packet is {max(waits_ms[count:]):.0f} ms",
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
