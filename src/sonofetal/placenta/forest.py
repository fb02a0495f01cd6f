"""The second tier: a random forest on each voxel's probabilities and their five statistics."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sonofetal.compiling import compiled
from sonofetal.io.atomic import replacing

TREES, DEPTH = 50, 6
_ANY_STAGE_SAYS = 0.02
"""Where every stage is below this, the forest is not asked."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Arrays of (tree, node). Node 0 is the root, and a leaf's `left` is -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray
    fusion_share: float = 0.0
    """How much of the answer is label fusion's own, in a forest that learned from few women."""

    def probability(self, maps: list[np.ndarray]) -> np.ndarray:
        """`maps` are those of the networks, and then that of fusion."""
        asked, rows = features(maps)
        found = np.zeros(asked.shape, np.float32)
        votes = _descend(rows, self.feature, self.threshold, self.left, self.right, self.value)
        found[asked] = votes + self.fusion_share * (maps[-1][asked] - votes)
        return found

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            np.savez_compressed(partial, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Forest":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**arrays)


def features(maps: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The voxels in question, and for each its probabilities with their min, mean, max, SD and range."""
    asked = np.maximum.reduce(maps) > _ANY_STAGE_SAYS
    values = np.stack([one[asked] for one in maps]).astype(np.float32)
    low, high = values.min(axis=0), values.max(axis=0)
    return asked, np.stack([*values, low, values.mean(axis=0), high, values.std(axis=0), high - low], axis=1)


@compiled(boundscheck=True)
def _descend(
    rows: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    total = np.zeros(len(rows))
    for n in range(len(rows)):
        for tree in range(len(feature)):
            node = 0
            for _ in range(DEPTH):
                if left[tree, node] >= 0:
                    node = (
                        left[tree, node]
                        if rows[n, feature[tree, node]] <= threshold[tree, node]
                        else right[tree, node]
                    )
            total[n] += value[tree, node]
    return total / len(feature)
