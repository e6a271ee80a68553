"""Print speed and memory as Markdown tables."""

import argparse
import time

from benchmarks.speed import (
    analysis,
    commands,
    footprint,
    growth,
    latency,
    mornings,
    store,
    throughput,
)

PARTS = (
    *("throughput", "latency", "mornings", "footprint", "first-start", "growth"),
    *("store", "analysis", "commands", "beside"),
)


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--wearers", type=int, nargs="+", help="sizes of the crowds")
    slow = "give NeuroKit2 all eight hours, and watch a hub's size through a day and a night"
    parser.add_argument("--full", action="store_true", help=slow)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}; use any of {', '.join(PARTS)}")
    tables = {
        "throughput": throughput.table(arguments.wearers or (100, 1000)),
        "latency": latency.table(arguments.wearers or (10, 5000)),
        "mornings": mornings.table(arguments.wearers or (1000,)),
        "store": store.table(),
        "footprint": footprint.table(),
        "first-start": footprint.first_start(),
        "growth": growth.table(arguments.full),
        "analysis": analysis.table(arguments.full),
        "commands": commands.time_table(),
        "beside": commands.delay_table(),
    }
    for part in arguments.parts or PARTS:
        started_s = time.monotonic()
        print(f"## {part}\n")
        for number, cells in enumerate(tables[part]):
            print(f"| {' | '.join(cells)} |", flush=True)
            if number == 0:
                print("|---" * len(cells) + "|")
        print(f"\ntook {time.monotonic() - started_s:.0f} s\n")


if __name__ == "__main__":
    main()
