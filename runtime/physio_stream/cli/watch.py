"""The `watch` command."""

import logging
import sys
from typing import Annotated

import typer

from physio_stream import wire
from physio_stream.cli.options import common
from physio_stream.kinds import ALWAYS_GIVEN, KINDS, check_kinds

_log = logging.getLogger(__name__)


def watch(
    wearer: Annotated[str | None, typer.Option(help="Show only this wearer.")] = None,
    only: common.Only = None,
    json: common.Json = False,
    address: common.HubOutput = wire.DEFAULT_OUTPUT,
    key: common.KeyFile = None,
) -> None:
    """Show a hub's estimates as they come.

    Beats and the kinds of your own models are shown a line each, if --only names them. Beats need
    --wearer.
    """
    from physio_stream.cli.output.live_table import show, show_lines
    from physio_stream.client import subscribe

    kinds = None if only is None else check_kinds(only, of_a_hub=True) | ALWAYS_GIVEN
    with subscribe(wearer, kinds, address=address, key=key) as subscription:
        if subscription.found_hub:
            _log.info("watching %s", address)
        else:
            _log.info("waiting for a hub at %s; `physio-stream serve` starts one", address)
        if not json:
            fits_table = kinds is None or kinds <= KINDS.keys() - {"beat"}
            view = show if fits_table else show_lines
            view(subscription, address, common.stop_on_signal())
            return
        for estimate in subscription:
            sys.stdout.buffer.write(wire.encode_estimate(estimate) + b"\n")
            sys.stdout.buffer.flush()
