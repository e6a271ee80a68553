"""Bluetooth LE sensors as a source of packets. `source.BluetoothSource` is the way in."""
