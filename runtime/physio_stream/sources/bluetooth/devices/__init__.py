"""A kind of device to a file: pure decoders, and a `Device` that is found by being here."""
