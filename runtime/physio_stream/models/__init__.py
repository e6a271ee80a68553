"""Model files: their cards, loading and inference."""
