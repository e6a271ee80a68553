"""What `sensor` events have said of a wearer's devices."""

from physio_stream import wire
from physio_stream.engine.outlet import Outlet
from physio_stream.errors import PacketError

_MAX_DEVICES = 32
_LOW_BATTERY_PERCENT = 15


class Devices:
    """Announces each change of state, once."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._states: dict[str, wire.SensorState] = {}

    def fault(self, device: str) -> str | None:
        """Why the device's samples are not to be used, if they are not."""
        state = self._states.get(device)
        return "no_contact" if state is not None and not state.contact else None

    def update(self, device: str, news: wire.SensorState, at_s: float) -> None:
        wire.check_device(device)
        if device not in self._states and len(self._states) >= _MAX_DEVICES:
            raise PacketError("too_large", f"a wearer has at most {_MAX_DEVICES} devices")
        state = self._states.setdefault(device, wire.SensorState(True, True, 100.0))
        name = f"sensor {device}" if device else "the sensor"
        announce = self._outlet.announce
        if news.connected not in (None, state.connected):
            state.connected = news.connected
            if news.connected:
                announce("sensor_back", f"{name} is back", at_s)
                if news.contact is None:
                    state.contact = True  # taken off, then lost: that is out of date now
            else:
                announce("sensor_lost", f"{name} is lost", at_s)
        if news.contact not in (None, state.contact):
            state.contact = news.contact
            code, place = ("contact", "on") if news.contact else ("no_contact", "off")
            announce(code, f"{name} is {place} the skin", at_s)
        if news.battery_percent is not None:
            if news.battery_percent <= _LOW_BATTERY_PERCENT < (state.battery_percent or 0.0):
                announce(
                    "low_battery", f"{name} has {news.battery_percent:.0f}% battery left", at_s
                )
            state.battery_percent = news.battery_percent
