"""The apnea model."""
