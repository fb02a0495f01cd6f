"""Grids, volumes, transforms and resampling. World coordinates are RAS+ millimetres throughout."""

from sonofetal.geometry.grid import Grid
from sonofetal.geometry.volume import Volume

__all__ = ["Grid", "Volume"]
