"""Cross-validation, split by woman."""
