"""Streaming stages: samples in, beats, skin responses, breaths and motion out."""
