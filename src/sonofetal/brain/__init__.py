"""Extract the fetal brain and align it to the canonical frame."""
