"""Public data sets and one's own recordings, as labelled sessions."""
