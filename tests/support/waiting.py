import time

PATIENCE_S = 60  # only a failing test waits this long


def until(condition, every_s=0.005):
    """Its first true result."""
    give_up_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < give_up_s, "it never happened"
        time.sleep(every_s)
    return result
