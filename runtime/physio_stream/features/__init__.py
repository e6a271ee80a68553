"""Named measures of a window of stage rows."""
