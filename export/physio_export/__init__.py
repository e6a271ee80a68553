"""Trained networks to self-describing ONNX files."""
