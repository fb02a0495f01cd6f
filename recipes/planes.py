"""Print the landmark table of `sonofetal.anatomy`: python -m recipes.planes LABEL_MAPS

Each coordinate is a straight line in brain size, fitted to the typical label maps that training may see.
"""

import sys
from pathlib import Path

import numpy as np

import sonofetal
from recipes.brain import label_maps
from sonofetal.anatomy import size_mm
from sonofetal.simulate.atlas import Atlas

if __name__ == "__main__":
    paths = [path for path in label_maps(Path(sys.argv[1]), held_out=False) if path.parent.name == "typical"]
    volumes = [sonofetal.load(path) for path in paths]
    sizes = [size_mm(volume.occupied_ml()) for volume in volumes]
    found = np.array([Atlas.from_labels("", volume).landmarks[:, 1:].ravel() for volume in volumes])
    slope, intercept = np.polyfit(sizes, found, 1)
    for size in (round(min(sizes)), round(max(sizes))):
        print(size, (slope * size + intercept).reshape(-1, 2).round(3).tolist())
