"""Every server here listens on loopback; other addresses are only planned, never opened."""

import shutil
import socket
import ssl
import subprocess
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from physio_stream import wire
from physio_stream.errors import HubError
from physio_stream.web import rate_limit
from physio_stream.web import settings as web_settings
from physio_stream.web.settings import make_settings
from tests.support import running_hub
from tests.support.signals import event
from tests.support.web import FRIEND, Client

TOKEN = "correct-horse-battery-staple"
PRIVATE = [
    *(f"/api/{name}" for name in ("latest", "wearers", "history", "series", "events", "health")),
    *("/metrics", "/page/about", "/page/view", "/page/charts", "/report/day", "/report/nights"),
    "/report/file",
]
STRANGERS = [
    {"Origin": "https://stranger.example"},
    {"Origin": "null"},
    {"Origin": f"{FRIEND}.stranger.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Host": "rebound.example"},
    {"Host": "127.0.0.1.rebound.example", "Origin": "http://127.0.0.1.rebound.example"},
    {"Sec_Fetch_Site": "cross-site"},
    {"Sec_Fetch_Site": "same-site"},
    {"X_Forwarded_For": "someone"},
]


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("no openssl to make a certificate with")
    keys = tmp_path_factory.mktemp("data") / "keys"
    keys.mkdir()
    (keys / "token").write_text(TOKEN + "\n")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls-key.pem -out tls-cert.pem"
    command += " -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=keys, check=True, capture_output=True)
    return keys.parent


@pytest.fixture(scope="module")
def locked(data_dir):
    keys = data_dir / "keys"
    options = ["--token-file", keys / "token", "--only", "heart"]
    options += ["--tls-cert", keys / "tls-cert.pem", "--tls-key", keys / "tls-key.pem"]
    with running_hub(*options) as hub:
        yield Client(hub.page, ssl.create_default_context(cafile=keys / "tls-cert.pem"))
    assert TOKEN not in "".join(hub.log) and "Traceback" not in "".join(hub.log)


@pytest.mark.parametrize("headers", STRANGERS, ids=str)
def test_another_website_can_neither_read_nor_change(api, headers):
    responses = [api.call(path, **headers) for path in PRIVATE]
    responses.append(api.call("/api/packets", method="OPTIONS", **headers))
    responses.append(api.post(event("mode", "night", "victim"), **headers))
    assert {response.status for response in responses} == {403}
    assert not any("Access-Control-Allow-Origin" in response.headers for response in responses)
    assert api.get("/api/latest", wearer="victim")["wearers"][0]["mode"] is None


def test_an_allowed_website_can(api):
    for response in (
        api.call("/api/latest", Origin=FRIEND),
        api.call("/api/packets", method="OPTIONS", Origin=FRIEND),
        api.post(event("mode", "day", "guest"), Origin=FRIEND),
    ):
        assert response.status < 300
        assert response.headers["Access-Control-Allow-Origin"] == FRIEND
    preflight = api.call("/api/packets", method="OPTIONS", Origin=FRIEND).headers
    assert preflight["Access-Control-Allow-Methods"] == "GET, POST, DELETE"
    assert "Content-Type" in preflight["Access-Control-Allow-Headers"]


def test_policy_types_and_sizes(api):
    policy = api.call("/", Sec_Fetch_Site="cross-site").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert api.post(event("end"), Content_Type="text/plain").status == 415
    assert api.post(event("marker", "x" * wire.MAX_PACKET_BYTES)).status == 413
    assert api.call("/api/login", body="x" * 2000).status == 413
    assert api.call("/static/..%2Fauth.py").status == 404


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "hub.example:0"])
def test_beyond_loopback_needs_a_token_and_tls(address, tmp_path, data_dir):
    with pytest.raises(HubError, match=r"a token .* and TLS .*`physio-stream keys`"):
        make_settings(address, tmp_path)
    with pytest.raises(HubError, match="needs TLS"):
        make_settings(address, tmp_path, token_file=data_dir / "keys/token")
    settings = make_settings(address, data_dir)
    assert (
        settings.tls and settings.token.current() == TOKEN.encode() and TOKEN not in repr(settings)
    )


def test_a_proxy_needs_a_token_even_on_loopback(tmp_path, data_dir):
    with pytest.raises(HubError, match="needs a token"):
        make_settings("127.0.0.1:0", tmp_path, proxy="https://hub.example")
    settings = make_settings("127.0.0.1:0", data_dir, proxy="https://Hub.example:443/")
    assert (settings.proxy, settings.tls) == ("https://hub.example", None)
    assert settings.token.current() == TOKEN.encode()
    assert settings.token.is_required
    assert not make_settings("localhost:0", data_dir).token.is_required
    assert make_settings("off", data_dir) is None


def test_bad_settings_are_refused(tmp_path):
    (short := tmp_path / "short").write_text("1234")
    for settings, words in (
        ({"address": "8765"}, "HOST:PORT"),
        ({"origins": ["*"]}, "one origin"),
        ({"origins": ["null"]}, "one origin"),
        ({"proxy": "http://hub.example"}, "provides TLS"),
        ({"token_file": short}, "16 to 512"),
        ({"token_file": tmp_path / "none"}, "cannot read"),
        ({"tls_cert": short}, "go together"),
        ({"tls_cert": short, "tls_key": short}, "PEM certificate"),
    ):
        with pytest.raises(HubError, match=words):
            make_settings(**{"address": "127.0.0.1:0", "data_dir": tmp_path} | settings)


def cookie_name(url):
    return f"physio_stream_{urlsplit(url).port}"


def test_a_wrong_token_gets_nothing_and_changes_nothing(locked):
    cookie = f"{cookie_name(locked.url)}=0"
    for headers in ({}, {"Authorization": f"Bearer {TOKEN}é"}, {"Cookie": cookie}):
        assert {locked.call(path, **headers).status for path in PRIVATE} == {401}
        assert locked.post(event("mode", "night", "victim"), **headers).status == 401
    # A header that the server cannot parse must not reach the log.
    assert locked.call("/api/latest", Authorization=f"Bearer {TOKEN}\x01").status == 400
    response = locked.call("/api/latest", {"wearer": "victim"}, Authorization=f"Bearer {TOKEN}")
    assert '"mode":null' in response.text


def test_a_login_is_a_cookie_for_one_port(locked):
    cookie = locked.call("/api/login", body=TOKEN).headers["Set-Cookie"]
    assert cookie.startswith(f"{cookie_name(locked.url)}=") and TOKEN not in cookie
    assert "HttpOnly" in cookie and "Secure" in cookie
    value = cookie.partition(";")[0].partition("=")[2]
    for name, status in {cookie_name(locked.url): 200, "physio_stream": 401}.items():
        assert locked.call("/api/latest", Cookie=f"{name}={value}").status == status
    assert locked.call("/page/file", {"name": "a.csv"}, body="1").status == 401


def test_behind_a_proxy_its_origin_and_the_token_in_keys_are_needed(data_dir):
    proxy = "https://hub.example"
    with running_hub("--proxy", proxy, "--only", "heart", data_dir=data_dir) as hub:
        api = Client(hub.page, Host="hub.example", X_Forwarded_For="someone", Origin=proxy)
        assert api.call("/api/latest").status == 401
        cookie = api.call("/api/login", body=TOKEN).headers["Set-Cookie"]
        assert "Secure" in cookie
        cookie = cookie.partition(";")[0]
        assert api.call("/api/latest", Cookie=cookie).status == 200
        assert api.call("/api/latest", Cookie=cookie, Origin="http://hub.example").status == 403


def test_wrong_tokens_shut_out_their_own_address_alone(data_dir):
    options = "--proxy", "https://hub.example", "--only", "heart"
    with running_hub(*options, data_dir=data_dir) as hub:
        api, right = Client(hub.page), {"Authorization": f"Bearer {TOKEN}"}
        for _ in range(30):
            assert api.call("/api/latest", Authorization="Bearer an old one").status == 401
        assert api.call("/api/latest", **right).status == 200

        name = cookie_name(hub.page)
        for way, guess in {
            "login": lambda client, text: client.call("/api/login", body=text),
            "bearer": lambda client, text: client.call("/metrics", Authorization=f"Bearer {text}"),
            "cookie": lambda client, text: client.call("/metrics", Cookie=f"{name}={text}"),
        }.items():
            clients = [Client(hub.page, X_Forwarded_For=f"claim {n}, {way}") for n in range(12)]
            statuses = [guess(client, str(n)).status for n, client in enumerate(clients)]
            assert statuses == [401] * 10 + [429] * 2
            assert clients[0].call("/api/latest", **right).status == 429
        assert api.call("/api/latest", X_Forwarded_For="another", **right).status == 200


def test_an_address_is_shut_out_for_a_minute_at_most(monkeypatch):
    limit = rate_limit.LoginRateLimit()
    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(monotonic=lambda: now_s))
    now_s = 0
    for number in range(10):
        limit.add_failure("ana", number)
    now_s = 59
    assert limit.is_blocked("ana")
    now_s = 60
    assert not limit.is_blocked("ana")


def test_only_an_address_that_nobody_asked_for_gives_way(data_dir, monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = "{}:{}".format(*taken.getsockname())
        monkeypatch.setattr(web_settings, "DEFAULT_ADDRESS", address)
        with make_settings(None, data_dir).listen() as page:
            assert page.getsockname()[0] == "127.0.0.1"
            assert page.getsockname() != taken.getsockname()
        assert f"{address} is in use" in caplog.text
        for asked, proxy in ((address, None), (None, "https://hub.example")):
            with pytest.raises(HubError, match="is in use"):
                make_settings(asked, data_dir, proxy=proxy).listen()
