"""The layout of a U-Net's several maps: `[block, map, corner]`, where a block has two voxels a side."""

from collections.abc import Sequence

import numpy as np


def to_blocks(array: np.ndarray) -> np.ndarray:
    """One map, indexed `[block, corner]`."""
    x, y, z = (n // 2 for n in array.shape)
    return array.reshape(x, 2, y, 2, z, 2).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 8)


def from_blocks(blocks: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    x, y, z = (n // 2 for n in shape)
    return blocks.reshape(x, y, z, 2, 2, 2).transpose(0, 3, 1, 4, 2, 5).reshape(shape)
