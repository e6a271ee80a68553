"""The stress models."""
