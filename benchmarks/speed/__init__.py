"""What `make bench` runs: speed and memory at every interface, beside peers."""
