"""Affine and deformable registration of a moving volume to a fixed one, in RAS millimetres."""
