"""Decide the state of each sensor, and publish `attention` when a wearer's changes.

The page, `watch` and MQTT all show these messages, and judge nothing themselves.
"""

import secrets
from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.engine import MAX_WEARERS
from physio_stream.engine.streams.device_status import Sensor, is_low
from physio_stream.kinds import TROUBLES
from physio_stream.report.formatting import reason_in_words
from physio_stream.wire import Estimate

_ROUND_S = 5.0  # in which every wearer is looked at
_POOR_FOR_S = 60.0
_RETURN_S = 60.0  # for a sensor to find a hub that was restarted
_REFUSALS_LAPSE_S = 30.0
_POOR = ("gap", "poor_signal", "rate_mismatch", "stuck", "no_contact")
# A refused event says nothing of a sensor.
_REFUSALS = (
    "malformed",
    "too_large",
    "bad_signal",
    "bad_rate",
    "bad_unit",
    "bad_time",
    "bad_values",
)


class _Trouble(NamedTuple):
    state: str
    detail: str = ""
    wait_s: float = 0.0  # for which it must last


_Troubles = dict[str, _Trouble]  # by device, which is "" for the wearer as a whole


class Attention:
    """Watches the wearers of `engine` by the hub's clock.

    Args:
        engine: The hub's engine.
        stored: The stored messages that an earlier hub had not yet followed with `ok`.
        expected: The wearers who were sending when that hub stopped.

    Attributes:
        standing: The last message of each wearer who needs attention.
    """

    def __init__(self, engine: Engine, stored: Iterable[Estimate], expected: Iterable[str]) -> None:
        self.standing = {each.wearer: each for each in stored}
        self._engine, self._expected = engine, set(expected) - self.standing.keys()
        self._run, self._seq = secrets.token_hex(3), Counter[str]()
        self._poor: dict[str, str] = {}
        self._refused: dict[str, tuple[float, float, str]] = {}  # first, last, and the message
        self._since_s: dict[str, dict[tuple[str, str], float]] = {}
        self._dismissed: dict[str, set[str]] = {}
        self._waiting: deque[str] = deque()
        self._round_size, self._looked_s = 0, 0.0
        self._urgent: set[str] = set()

    def follow(self, estimates: list[Estimate], now_s: float, is_due: bool) -> list[Estimate]:
        """Take what the engine just published, and return the messages that follow from it.

        Every wearer is looked at in turn, a few each time that this `is_due`.
        """
        poor, urgent = self._poor, self._urgent
        for each in estimates:
            if each.kind == "heart":
                if each.reason in _POOR:
                    poor[each.wearer] = each.reason
                elif each.reason == "no_signal":
                    urgent.add(each.wearer)
                elif poor:
                    poor.pop(each.wearer, None)
            elif each.kind == "notice" and each.wearer:
                self._note(each.wearer, each.values or {}, now_s)
        if is_due:
            urgent.update(self._next_in_turn(now_s))
        changes = [self._look(wearer, now_s) for wearer in sorted(urgent)]
        urgent.clear()
        return [each for each in changes if each]

    def dismiss(self, wearer: str) -> None:
        """Leave the sensors that trouble `wearer` aside, until each has worked again."""
        if standing := self.standing.get(wearer):
            self._dismissed.setdefault(wearer, set()).update((standing.values or {})["devices"])
            self._urgent.add(wearer)

    def forget(self, wearers: Iterable[str]) -> None:
        """Drop all but the standing messages of `wearers`, who have left the engine."""
        for wearer in wearers:
            for known in (self._poor, self._refused, self._since_s, self._dismissed):
                known.pop(wearer, None)

    def _note(self, wearer: str, notice: dict[str, str], now_s: float) -> None:
        if "connected" in notice:
            self._urgent.add(wearer)
        elif notice["code"] in _REFUSALS and notice["message"].startswith("packet refused: "):
            first_s, last_s, _ = self._refused.get(wearer, (now_s, now_s, ""))
            first_s = first_s if now_s - last_s < _REFUSALS_LAPSE_S else now_s
            self._refused[wearer] = first_s, now_s, notice["message"].partition(": ")[2]

    def _next_in_turn(self, now_s: float) -> list[str]:
        if not self._waiting:
            self._waiting.extend(self._expected.union(self._engine.wearers()))
            self._round_size = len(self._waiting)
        share, self._looked_s = abs(now_s - self._looked_s) / _ROUND_S, now_s
        count = min(int(share * self._round_size) + 1, len(self._waiting))
        return [self._waiting.popleft() for _ in range(count)]

    def _look(self, wearer: str, now_s: float) -> Estimate | None:
        if self._engine.is_paused(wearer):  # the engine has yet to hear their news
            return None
        sensors = self._engine.sensors_of(wearer, now_s)
        standing = self.standing.get(wearer)
        if sensors is None:  # they have said that they are done
            self._expected.discard(wearer)
            self.forget([wearer])
            return standing and self._publish(wearer, {}, now_s, now_s)
        is_sending = any(each.is_sending for each in sensors.values())
        troubles = self._troubles(wearer, sensors, is_sending, now_s)
        if dismissed := self._dismissed.get(wearer):
            if is_sending:
                dismissed.intersection_update(troubles)
            troubles = {
                device: each for device, each in troubles.items() if device not in dismissed
            }
        before = self._since_s.pop(wearer, {})
        if not (troubles or standing):
            return None
        since_s = {(d, t.state): before.get((d, t.state), now_s) for d, t in troubles.items()}
        self._since_s[wearer] = since_s
        lasting = {d: t for d, t in troubles.items() if now_s - since_s[d, t.state] >= t.wait_s}
        if not lasting and not (standing and (is_sending or dismissed)):
            return None  # only samples mend a trouble
        began_s = [
            since_s[device, each.state] - (sensors[device].quiet_s if device in sensors else 0)
            for device, each in lasting.items()
        ]
        return self._publish(wearer, lasting, min(began_s, default=now_s), now_s)

    def _troubles(
        self, wearer: str, sensors: dict[str, Sensor], is_sending: bool, now_s: float
    ) -> _Troubles:
        troubles = {device: found for device, each in sensors.items() if (found := _judge(each))}
        if is_sending:
            self._expected.discard(wearer)
        elif wearer in self._expected and not troubles:
            troubles[""] = _Trouble("silent", "it has not come back since the hub began", _RETURN_S)
        if refused := self._refused.get(wearer):
            first_s, last_s, message = refused
            if is_sending and now_s - last_s > _REFUSALS_LAPSE_S:
                del self._refused[wearer]
            elif last_s - first_s >= wire.SILENCE_S or not is_sending:
                troubles[""] = _Trouble("refused", message, wire.SILENCE_S * (not is_sending))
        is_explained = any(each.state != "low_battery" for each in troubles.values())
        if is_sending and not is_explained and (reason := self._poor.get(wearer)):
            state, detail = ("no_contact", "") if reason == "no_contact" else ("poor", reason)
            troubles[""] = _Trouble(state, reason_in_words(detail), _POOR_FOR_S)
        return troubles

    def _publish(
        self, wearer: str, troubles: _Troubles, start_s: float, now_s: float
    ) -> Estimate | None:
        ranked = sorted(troubles.items(), key=lambda each: [*TROUBLES].index(each[1].state))
        devices = {device: each.state for device, each in ranked}
        words = " ".join(_in_words(*each) for each in ranked) or "No sensor needs attention."
        values = {"state": next(iter(devices.values()), "ok"), "message": words, "devices": devices}
        standing = self.standing.get(wearer)
        # The words of a refusal or of a poor signal can change with every packet.
        is_wordy = not {"refused", "poor"}.isdisjoint(devices.values())
        known = (standing.values or {}) if standing else {}
        if known == values or (is_wordy and known.get("devices") == devices):
            return None
        if standing is None and len(self.standing) >= MAX_WEARERS:
            return None
        seq, self._seq[wearer] = self._seq[wearer], self._seq[wearer] + 1
        message = Estimate(
            wire.VERSION, wearer, "attention", self._run, seq, start_s, now_s, "ok", values
        )
        self.standing[wearer] = message
        if not troubles:
            del self.standing[wearer]
        return message


def _judge(sensor: Sensor) -> _Trouble | None:
    reported = sensor.reported
    if reported.problem:
        return _Trouble("problem", reported.advice or reported.problem.replace("_", " "))
    if reported.connected is False:
        return _Trouble("not_connected")
    if reported.contact is False:
        return _Trouble("no_contact")
    if not sensor.is_sending:
        has_sent = sensor.quiet_s > 0
        return _Trouble("silent") if has_sent else _Trouble("no_samples", "", wire.SILENCE_S)
    if is_low(reported):
        return _Trouble("low_battery", f"{reported.battery_percent:.0f}% is left")
    return None


def _in_words(device: str, trouble: _Trouble) -> str:
    detail = f": {trouble.detail.rstrip('.')}" if trouble.detail else ""
    return f"{device or 'The sensor'} {TROUBLES[trouble.state]}{detail}."
