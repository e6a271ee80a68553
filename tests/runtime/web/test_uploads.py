"""A dropped file is read as the hub itself would read it."""

import json

from tests.support import feature_card
from tests.support.hubs import hub_on_a_thread
from tests.support.models import write_model
from tests.support.web import Client


def test_it_meets_the_hubs_own_models_in_a_relative_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "models", feature_card("mine"))
    rows = "\n".join(["rr_ms", *(str(800 + n**3 % 1009 % 40) for n in range(300))])
    with hub_on_a_thread(tmp_path / "data", only=None, models="models") as hub:
        api = Client(hub.page.url)
        answer = json.loads(api.call("/page/file", {"name": "rr.csv"}, body=rows).text)
        assert answer["problem"] == ""
        assert "mine@" in api.get("/report/file", id=answer["id"])
