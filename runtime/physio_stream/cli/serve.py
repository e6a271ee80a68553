"""The commands that run a hub: `serve` and `demo`."""

import logging
import math
import tempfile
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Annotated

import typer

from physio_stream import wire
from physio_stream.cli.forward import relaying
from physio_stream.cli.options import common, integrations, web
from physio_stream.errors import HubError
from physio_stream.sources.bluetooth.settings import parse_choices
from physio_stream.web.settings import WebSettings, make_settings

if TYPE_CHECKING:
    from physio_stream.hub.hub import Hub
    from physio_stream.transport.keys import Keyring

_log = logging.getLogger(__name__)


def serve(
    ble: common.Ble = None,
    lsl: integrations.Lsl = None,
    channels: common.Channels = None,
    mqtt: integrations.Mqtt = None,
    input_address: common.Input = wire.DEFAULT_INPUT,
    output_address: common.Output = wire.DEFAULT_OUTPUT,
    http: web.Http = None,
    data_dir: common.DataDir = None,
    models: common.Models = None,
    mode: common.Mode = "auto",
    only: common.Only = None,
    pair: common.Pair = False,
    ble_log: common.BleLog = None,
    allow_origin: web.AllowOrigin = None,
    token_file: web.TokenFile = None,
    tls_cert: web.TlsCert = None,
    tls_key: web.TlsKey = None,
    proxy: web.Proxy = None,
    require_keys: common.RequireKeys = False,
    allow_account: Annotated[
        list[str] | None,
        typer.Option(
            metavar="USER",
            help="Let this account of the same computer in, like the hub's own. Repeat for more.",
        ),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Also keep the raw packets, for replay and analyze.")
    ] = False,
    keep_days: Annotated[
        float | None,
        typer.Option(metavar="DAYS", help="Delete data older than this. By default, all is kept."),
    ] = None,
    precompile: Annotated[
        bool,
        typer.Option(
            "--precompile", help="Compile for every signal before serving, not when it first comes."
        ),
    ] = False,
    config: common.Config = None,
) -> None:
    """Take live signals, and publish, store and show estimates."""
    if keep_days is not None and not keep_days >= 1:
        raise HubError(f"--keep-days is 1 or more, not {keep_days:g}; leave it out to keep all")
    folder, addresses = common.data_folder(data_dir), (input_address, output_address)
    keyring = _keyring(folder, require_keys, *addresses)
    choices = parse_choices(ble or ())
    connect = integrations.prepare(mqtt, lsl or (), folder, channels or ())
    page = make_settings(http, folder, allow_origin or (), proxy, token_file, tls_cert, tls_key)
    from physio_stream.engine import Engine
    from physio_stream.hub.hub import Hub
    from physio_stream.transport.accounts import Accounts

    accounts = Accounts(allow_account or ())
    engine = Engine(mode, only, models)
    with Hub(engine, *addresses, folder, keyring, record, keep_days or math.inf, accounts) as hub:
        stop = _start(hub, page, precompile)
        with relaying(choices, hub.input_address, pair, ble_log, hub.own_key), connect(hub):
            hub.run(stop)


def demo(
    input_address: common.Input = wire.DEFAULT_INPUT,
    output_address: common.Output = wire.DEFAULT_OUTPUT,
    http: web.Http = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the estimates here. By default, none are kept."),
    ] = None,
    models: common.Models = None,
    allow_origin: web.AllowOrigin = None,
    require_keys: common.RequireKeys = False,
) -> None:
    """Serve three simulated wearers, and show their estimates."""
    from physio_stream.cli.output.live_table import show
    from physio_stream.client import subscribe
    from physio_stream.engine import Engine
    from physio_stream.hub.demo import simulate
    from physio_stream.hub.hub import Hub

    folder, addresses = common.data_folder(data_dir), (input_address, output_address)
    keyring = _keyring(folder, require_keys, *addresses)
    page = make_settings(http, folder, allow_origin or ())
    with (
        tempfile.TemporaryDirectory(prefix="physio-stream-demo-") as scratch,
        Hub(Engine(models=models), *addresses, data_dir or Path(scratch), keyring) as hub,
    ):
        stop = _start(hub, page, precompile=True, is_demo=True)
        with subscribe(address=hub.output_address, key=hub.own_key) as subscription:
            title = "Simulated wearers: these are not real people"
            viewer = Thread(target=show, args=(subscription, title, stop))
            viewer.start()
            Thread(target=simulate, args=(hub.input_address, hub.own_key), daemon=True).start()
            try:
                hub.run(stop)
            finally:
                stop.set()
                viewer.join()


def _keyring(folder: Path, is_required: bool, *addresses: str) -> "Keyring | None":
    from physio_stream.transport.keys import Keyring
    from physio_stream.transport.server_socket import is_exposed

    return Keyring(folder) if is_required or any(map(is_exposed, addresses)) else None


def _start(hub: "Hub", page: WebSettings | None, precompile: bool, is_demo: bool = False) -> Event:
    """Make `hub` and its page ready, and return the event that SIGINT and SIGTERM set."""
    from physio_stream.hub.rehearsal import EVERYTHING
    from physio_stream.web.service import WebService

    if service := page and WebService(hub, page, is_demo):
        hub.attach(service)
    hub.load_kernels(EVERYTHING if precompile else ())
    stop = common.stop_on_signal()
    for model in hub.engine.models:
        _log.info("model %s runs on %s", model.id, model.provider)
    _log.info("estimates are kept in %s", hub.store.path)
    if service:
        service.start()
        _log.info("the page is at %s", service.url)
        if is_demo:
            web.open_in_browser(service.url)
    _log.info("ready: input %s, output %s", hub.input_address, hub.output_address)
    return stop
