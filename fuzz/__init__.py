"""Coverage-guided fuzzing. A target is a module with `seeds()` and `check(data)`."""

SEPARATOR = b"\xc1\n\xc1"  # between the steps of one input; MessagePack never uses 0xc1
