"""The page in a real browser, whose clock is Rome's."""

import re
import time
from contextlib import closing
from datetime import datetime
from urllib.parse import urlencode, urlsplit
from zoneinfo import ZoneInfo

import pytest

from physio_stream import wire
from physio_stream.store.imports import ImportStore
from physio_stream.web.settings import make_settings
from tests.support.hubs import hub_on_a_thread
from tests.support.signals import cut, ecg, event, unstuck
from tests.support.web import HOSTILE, Client, night, strap, until

expect = pytest.importorskip("playwright.sync_api").expect

PHONE, LAPTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
ROME = ZoneInfo("Europe/Rome")
NOON = datetime(2025, 6, 10, 12, tzinfo=ROME).timestamp()
LONG = "Zoë" + "W" * 50
SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, summary, input, .area")]
    .map((each) => each.closest("label") ?? each)
    .filter((each) => each.checkVisibility())
    .filter((each) => ["width", "height"].some((side) => each.getBoundingClientRect()[side] < 43.9))
    .map((each) => each.outerHTML.slice(0, 90))"""


def visit(page, api, wearer="", size=PHONE, **place):
    page.set_viewport_size(size)
    page.goto(f"{api.url}#{urlencode({'wearer': wearer} | place)}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def rate(page, mood, words):
    page.get_by_role("radiogroup", name=mood).get_by_label(words).check()


def rates(wearer, seconds=30):
    head = {"wearer": wearer, "signal": "hr", "rate": 1, "t": time.time() - seconds}
    return head | {"values": [61] * seconds}


def message(wearer, kind, start_s, end_s, **values):
    return wire.Estimate(1, wearer, kind, "run", 0, start_s, end_s, "ok", values, source="ecg")


@pytest.fixture(scope="module")
def stored(web_hub):
    """A wearer with 30 nights and a morning of stress, which peaks for 10 s at 10:00."""
    found = [
        message(LONG, "episode", NOON - 7500, NOON - 6900, state="ended", peak_probability=0.96)
    ]
    for end_s in range(int(NOON) - 3 * 3600, int(NOON), 10):
        chance = 0.96 if end_s == NOON - 7200 else 0.2
        found.append(message(LONG, "stress", end_s - 60, end_s, probability=chance))
        found.append(message(LONG, "heart", end_s - 60, end_s, hr_bpm=70.0))
    found[-1].values, found[-1].reason = None, "poor_signal"
    for days in range(30):
        end_s, bpm = NOON - 5 * 3600 - 86400 * days, 71 if days == 9 else 55 + days % 3
        measures = {"sleep_min": 430, "hr_bpm": bpm, "rmssd_ms": 48, "apnea_verdict": "likely"}
        found.append(message(LONG, "night", end_s - 8 * 3600, end_s, **measures))
        found[-1].course = {"stages": "wldr" * 240}
    with closing(ImportStore(web_hub.data_dir)) as store:
        store.add_messages(found)
    events = [("marker", HOSTILE, NOON - 3600), ("checkin", {"fatigue": 0.67}, NOON - 1800)]
    Client(web_hub.page).send([event(name, value, LONG, t=t) for name, value, t in events])
    return LONG


@pytest.mark.parametrize(
    ("size", "scheme"),
    [
        (PHONE, "light"),
        (LAPTOP, "dark"),
        pytest.param(PHONE, "dark", marks=pytest.mark.soak),
        pytest.param(LAPTOP, "light", marks=pytest.mark.soak),
    ],
)
def test_every_view_can_be_read_and_touched(api, page, stored, size, scheme):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    api.send([event("sensor", {"connected": False}, "unplugged"), rates(stored)])
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size(size)
    page.goto(api.url)
    page.evaluate(axe.axe_script)
    for place, last in (
        ({"view": "ward", "find": "u"}, ".troubled"),
        ({"view": "start"}, ".drop"),
        ({"wearer": stored}, "#mode"),
        ({"wearer": stored, "view": "charts", "day": "2025-06-10"}, ".plot.events"),
        ({"wearer": stored, "view": "trends", "start": NOON - 2e6, "end": NOON}, ".plot.nightly"),
        ({"wearer": stored, "view": "checkins"}, ".list a"),
    ):
        page.evaluate("(hash) => location.hash = hash", urlencode(place))
        page.locator(last).first.wait_for()
        expect(page.locator("[data-piece]:empty")).to_have_count(0)
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")[
            "violations"
        ]
        assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []
        assert page.evaluate(SMALL_TARGETS) == []
        for text_size in ("200%", ""):
            page.evaluate("(size) => document.documentElement.style.fontSize = size", text_size)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], place


def test_today_opens_with_the_night_and_explains_its_numbers(api, page, stored):
    visit(page, api, stored)
    expect(page.locator(".lead")).to_have_text(
        "You slept about 7 h 10 min, with a heart rate of 55 bpm and a variability of 48 ms. "
        "Moderate or worse sleep apnea is likely."
    )
    expect(page.locator("[data-piece=morning]")).to_contain_text("See a doctor")
    assert page.evaluate("scrollY") == 0
    page.locator("[data-piece=morning] .tile.rmssd_ms").press("Enter")
    expect(page.locator(":popover-open")).to_contain_text("time between heartbeats")


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
def test_charts_answer_and_move_together(api, page, stored, size):
    visit(page, api, stored, size, view="charts", day="2025-06-10")
    area, span = page.locator(".stress .area"), page.locator("h2.span")
    width = area.locator("..").bounding_box()["width"]
    place = {"x": width * 9.96 / 24, "y": 30}
    area.locator("..").click(position=place)
    expect(page.locator(".stress .answer")).to_have_text("09:55 to 10:00: mean 23%, peak 96%")
    expect(page.locator(".hr_bpm .answer")).to_contain_text("70 bpm")
    expect(page.locator(".events .answer")).to_contain_text("Sustained stress for 10 min")
    assert page.locator(".hr_bpm :is(.episode, .checkin, .marker)").count() == 3

    # Firefox's driver makes two single clicks of a double one.
    left = area.locator("..").bounding_box()["x"]
    area.dispatch_event("dblclick", {"clientX": left + place["x"]})
    expect(span).to_contain_text(re.compile(r"05:5\d to 13:5\d"))
    area.hover()
    page.mouse.down()
    page.mouse.move(area.locator("..").bounding_box()["x"] + width * 0.9, 300, steps=3)
    page.mouse.up()
    expect(span).to_contain_text(re.compile(r"0[23]:\d\d to 1[01]:\d\d"))

    visit(page, api, stored, size, view="charts", start=NOON - 300, end=NOON + 300)
    expect(span).to_contain_text("11:55 to 12:05")
    page.locator(".hr_bpm .area").press("End")
    expect(page.locator("#spoken")).to_have_text("11:59:50: signal too noisy")
    page.keyboard.press("Shift+ArrowLeft")
    expect(span).to_contain_text("11:50 to 12:00")
    visit(page, api, stored, size, view="charts", start=NOON - 3e7, end=NOON + 1e5)
    expect(page.locator(".stress .caption")).to_contain_text("peak 96%")


@pytest.mark.parametrize(("day", "hours"), [("2025-03-30", 23), ("2025-10-26", 25)])
def test_a_day_on_which_the_clocks_change(api, page, day, hours):
    start_s = datetime.fromisoformat(day).replace(tzinfo=ROME).timestamp()
    head = {"wearer": day, "signal": "hr", "rate": 1, "t": start_s + 3 * 3600}
    api.send([head | {"values": unstuck([60] * 60)}, event("end", wearer=day)])
    api.settle()
    visit(page, api, day, view="trends", month=day)
    page.locator(".calendar td a").click()
    expect(page.locator("h2.span")).to_contain_text("the clocks changed")
    ends = [float(page.locator(".plots").get_attribute(f"data-{end}")) for end in ("start", "end")]
    assert ends == [start_s, start_s + 3600 * hours]
    tick = page.locator(".hr_bpm .ticks text", has_text="12:00")
    assert float(tick.get_attribute("x")[:-1]) == pytest.approx(100 * (1 - 12 / hours), abs=0.1)
    page.locator(".hr_bpm .area").press("Home")
    expect(page.locator("#spoken")).to_contain_text("04:00 to" if hours == 23 else "02:00 to")


def test_trends_mark_the_worst_night_and_keep_a_night_open(api, page, stored):
    visit(page, api, stored, view="trends", start=NOON - 30 * 86400, end=NOON)
    caption = page.locator(".nightly.hr_bpm .caption")
    expect(caption).to_contain_text(
        re.compile(r"normal \d+ to \d+ bpm; highest 71 bpm on Sun 1 Jun")
    )
    assert page.locator(".hr_bpm :is(.normal, .worst)").count() == 2
    page.locator(".night summary").nth(1).click()
    follow(page, "Earlier nights")
    expect(page.locator(".night")).to_have_count(30)
    expect(page.locator(".night[open]")).to_contain_text("Mon 9 Jun")
    with page.expect_popup() as opened:
        follow(page, "Report of these nights")
    expect(opened.value.locator("h1")).to_contain_text(stored)


def test_a_night_that_was_cut_short_is_no_short_night(api, web_hub):
    nights = [
        message("cut", "night", end_s - 8 * 3600, end_s, sleep_min=minutes, hr_bpm=55)
        for end_s, minutes in ((NOON - 2 * 86400, 420), (NOON - 86400, 440), (NOON, 180))
    ]
    nights[-1].values["is_cut_short"] = True
    with closing(ImportStore(web_hub.data_dir)) as store:
        store.add_messages(nights)
    assert "You slept at least 3 h, with" in api.get("/page/morning", wearer="cut")
    trends = api.get("/page/trends", wearer="cut", start=NOON - 7 * 86400, end=NOON + 1)
    assert "median 7 h 10 min; lowest 7 h on" in trends


def test_a_report_has_the_last_nights_however_often_each_was_published(api, web_hub):
    nights = [
        message("often", "night", end_s - 8 * 3600, end_s + later_s, sleep_min=400 + later_s)
        for end_s in range(int(NOON) - 25 * 86400, int(NOON), 86400)
        for later_s in range(9)
    ]
    with closing(ImportStore(web_hub.data_dir)) as store:
        store.add_messages(nights)
    report = api.get("/report/nights", wearer="often", count=3, zone="UTC")
    assert "Report of 3 nights" in report and "within your normal range" in report
    assert "6 h 48 min" in report and "6 h 47 min" not in report
    assert api.call("/report/nights", {"wearer": "often", "end": 0}).status == 404


def test_a_check_in_survives_a_slow_and_a_lost_reply_and_is_corrected_and_deleted(api, page):
    api.send([rates("rater")])
    held = []
    visit(page, api, "rater")
    page.route("**/api/packets", lambda route: held.append(route))
    rate(page, "Low", "A bit")
    press(page, "Save")
    expect(page.get_by_role("radiogroup", name="Tired").get_by_label("Very")).to_be_disabled()
    until(lambda: page.wait_for_timeout(20) or held)
    api.call("/api/packets", body=held[0].request.post_data, Content_Type="application/json")
    held[0].abort()
    expect(page.locator(".checkin")).to_contain_text("It may not be saved")
    page.unroute("**/api/packets")
    rate(page, "Tired", "Very")
    press(page, "Save")
    expect(page.locator(".checkin [role=status]")).to_have_text("Saved.")
    expect(page.locator("[data-piece=day]")).to_contain_text("Still needed: Tired 4, Low 4")

    follow(page, "Check-ins")
    entry = page.locator("[data-view=checkins] .list li > a")
    expect(entry).to_contain_text(["Tired: very, Low: a bit"])
    entry.click()
    rate(page, "Low", "Skip")
    press(page, "Save")
    expect(entry).to_have_text(re.compile("Tired: very$"))
    entry.click()
    press(page, "Delete")
    expect(page.locator("main")).to_contain_text("There are none yet")


def test_bed_and_up_leave_no_mode_behind(api, page):
    now_s = time.time()
    api.send([event("mode", "day", "napper"), *strap("napper", 100, now_s - 1400, 56)])
    visit(page, api, "napper")
    expect(page.locator("[data-piece=morning]")).to_contain_text("while the mode is Day")
    expect(page.locator(".tile.stress")).to_be_visible()
    press(page, "Going to bed")
    expect(page.locator("#mode summary")).to_have_text("Mode: Auto")
    api.send(strap("napper", 1300, now_s - 1300, 56))
    expect(page.locator("[data-piece=now] .tile.sleep")).to_be_visible()
    expect(page.locator(".tile.stress")).to_have_count(0)
    page.locator("[data-events=up]").click()
    expect(page.locator("[data-piece=morning]")).to_contain_text("In bed")


def test_the_live_signal_and_the_reasons(api, page):
    api.send([event("mode", "day", "live"), rates("live", 90)])
    visit(page, api, "live")
    expect(page.locator(".tile.rmssd_ms")).to_contain_text("this sensor gives only a rate")
    packets = iter(cut("ecg", ecg(600), 130, t=time.time(), wearer="live"))
    until(lambda: api.send([next(packets)]) or page.get_by_text("Live ECG").is_visible())


def test_no_value_outlives_the_hub_or_a_sleep(page, tmp_path):
    page.clock.install()
    with hub_on_a_thread(tmp_path) as hub:
        api, value = Client(hub.page.url), page.locator(".tile.hr_bpm")
        api.send([event("mode", "night"), rates("ana")])
        visit(page, api, "ana")
        expect(value).to_contain_text("61 bpm")
        page.route("**/page/now*", lambda route: None)  # the network is slow to wake
        page.clock.fast_forward("08:00:00")
        expect(value).to_be_hidden()
        page.unroute_all(behavior="ignoreErrors")
        page.clock.fast_forward(20_000)
        expect(value).to_be_visible()
    page.locator("#mode summary").click()
    press(page, "Day")
    expect(page.locator("#outcome")).to_contain_text("may not have got that")
    expect(page.locator("#link")).to_contain_text("the hub does not answer")
    expect(value).to_be_hidden()
    with hub_on_a_thread(tmp_path, web=make_settings(urlsplit(api.url).netloc, tmp_path)):
        expect(page.locator("[data-piece=now]")).to_contain_text("Not sending")
        expect(page.locator("#outcome")).to_be_empty()
        expect(page.locator("#link")).to_be_empty()
        expect(page.locator("#mode summary")).to_contain_text("Mode: Night")


def test_a_proxys_error_page_is_not_the_hub_answering(api, page):
    page.route("**/page/about*", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway"))
    page.goto(api.url)
    expect(page.locator("#link")).to_contain_text("the hub does not answer")
    page.unroute("**/page/about*")
    expect(page.locator("h1")).to_be_visible()


def test_a_ward_puts_trouble_first_and_back_returns_to_the_same_place(api, page, stored):
    api.send([rates(f"ward {number}", 20) for number in range(1000)])
    api.send([event("sensor", {"connected": False}, "ward 999", device=HOSTILE)])
    visit(page, api, view="ward")
    search, cards = page.get_by_label("Find a wearer"), page.locator(".card")
    search.fill("zoe")
    expect(cards.locator("h2")).to_have_text([stored])
    search.fill("ward")
    expect(cards).to_have_count(48)
    expect(cards.first).to_contain_text(f"ward 999 {HOSTILE} is not connected")
    follow(page, "Show more")
    name = cards.nth(60).get_by_role("link")
    name.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    name.click()
    expect(page.locator("#mode")).to_be_visible()
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(search).to_have_value("ward")
    until(lambda: page.evaluate("scrollY") == top)
    search.fill("ward 999")
    press(page, "Dismiss the warning for ward 999")
    expect(page.locator(".troubled")).to_have_count(0)
    api.send([event("end", wearer=f"ward {number}") for number in range(1000)])


def test_users_text_stays_text_and_a_mistyped_name_makes_no_wearer(api, page):
    addresses = []
    page.context.on("request", lambda request: addresses.append(request.url))
    visit(page, api, f"{HOSTILE}!")
    expect(page.locator("main")).to_contain_text(f"nobody called “{HOSTILE}!”")
    assert page.locator("form").count() == 0
    api.send([*night(HOSTILE, 700, time.time() - 800), event("marker", HOSTILE, HOSTILE)])
    api.settle()
    visit(page, api, HOSTILE, view="charts", last=3600)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".list")).to_contain_text(f"Marker: {HOSTILE}")
    page.locator(".events .area").press("End")
    expect(page.locator(".events .answer")).to_contain_text(HOSTILE)
    with page.expect_popup() as opened:
        follow(page, "Report of this time")
    expect(opened.value.locator("h1")).to_contain_text(HOSTILE)
    assert page.locator("main img").count() == opened.value.locator("img").count() == 0
    assert all(address.startswith(api.url) for address in addresses)


def test_a_link_survives_the_login_and_there_is_a_way_out(page, tmp_path):
    (token := tmp_path / "token").write_text("correct-horse-battery-staple")
    with hub_on_a_thread(
        tmp_path, web=make_settings("127.0.0.1:0", tmp_path, token_file=token)
    ) as hub:
        page.goto(f"{hub.page.url}report/day?{urlencode({'wearer': 'a&b', 'start': 0, 'end': 60})}")
        for typed, answer in (("wrong", "not this hub's token"), (token.read_text(), "a&b")):
            page.get_by_label("Token").fill(typed)
            press(page, "Log in")
            expect(page.locator("body")).to_contain_text(answer)
        page.goto(hub.page.url)
        expect(page.locator("h1")).to_have_text("No wearers yet")
        press(page, "Log out")
        expect(page.locator("h1")).to_have_text("Log in")
        assert not page.context.cookies()

        for guess in range(10):
            Client(hub.page.url).call("/api/login", body=str(guess))
        page.reload()
        expect(page.locator("#link")).to_contain_text("too many wrong tokens")


def test_first_use_shows_a_dropped_files_report_and_imports_it(page, tmp_path):
    rows = (f"2025-06-10T01:{n // 60:02}:{n % 60:02}Z,{96 - n**3 % 1009 % 3}" for n in range(900))
    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with hub_on_a_thread(tmp_path) as hub:
        page.goto(hub.page.url)
        expect(page.locator("main")).to_contain_text("physio-stream scan")
        page.evaluate(drop, ["../--ring.csv", "\n".join(["time,spo2", *rows])])
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("03:00")
        page.get_by_label("history of").fill("--ana")
        page.get_by_label("one night").check()
        press(page, "Import")
        expect(page.locator(".file [role=status]")).to_contain_text("1 night, 1 new")
        follow(page, "See the history")
        expect(page.locator("[data-piece=morning]")).to_contain_text("Tue 10 Jun 2025")
        response = Client(hub.page.url).call(
            "/page/file", {"name": "big"}, method="POST", Content_Length=str(10**9)
        )
        assert response.status == 400 and "200 MB" in response.text


def test_the_biofeedback_example_works_from_an_allowed_origin_alone(api, page, friend_site):
    packets = iter(strap("calm", 3000, bpm=60))
    example = f"/biofeedback.html?{urlencode({'wearer': 'calm', 'hub': api.url})}"
    page.goto(friend_site + example)
    until(lambda: api.send([next(packets)]) or "swinging by" in page.inner_text("#reading"))

    read = "url => fetch(url).then(response => response.status, () => 'blocked')"
    assert page.evaluate(read, f"{api.url}api/latest") == 200
    page.goto(friend_site.replace("127.0.0.1", "localhost") + example)
    assert page.evaluate(read, f"{api.url}api/latest") == "blocked"
