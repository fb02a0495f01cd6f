"""From a few strokes inside and outside a structure to its mask."""
