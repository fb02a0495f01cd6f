"""Labelled synthetic scans: scenes painted along a probe's beams, and one renderer for them all."""
