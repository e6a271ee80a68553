"""Scores on people whom a model never saw."""
