"""Scan conversion of a full-size Kretz file against plain NumPy: python -m benchmarks.kretz_speed"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

import sonofetal
from benchmarks.timing import command_cost, cpu_seconds
from tests.scanner_files import kretz_bytes, kretz_native

STEP_MM, FIRST_MM, AXIS_MM, VOXEL_MM = 0.205333, 41.6, -19.17, 0.4
THETA, PHI = np.linspace(-0.61666, 0.61666, 180), np.linspace(-0.73766, 0.73766, 142)


def plain(samples: np.ndarray, grid: sonofetal.Grid) -> np.ndarray:
    """The inverse geometry in NumPy and `map_coordinates`, a plane at a time to spare memory."""
    x, y, z = (grid.affine[a, 3] + VOXEL_MM * np.arange(n) for a, n in enumerate(grid.shape))
    plane = np.interp(np.arctan2(-y[:, None], z - AXIS_MM), PHI, np.arange(len(PHI)), -1, -1)
    depth = np.hypot(y[:, None], z - AXIS_MM) + AXIS_MM
    grey = np.empty(grid.shape, np.uint8)
    for n, across in enumerate(x):
        beam = np.interp(np.arctan2(across, depth), THETA, np.arange(len(THETA)), -1, -1)
        grey[n] = ndimage.map_coordinates(
            samples, [plane, beam, (np.hypot(across, depth) - FIRST_MM) / STEP_MM], order=1
        )
    return grey


if __name__ == "__main__":
    samples = np.random.default_rng(0).integers(1, 255, (142, 180, 580), dtype=np.uint8)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scan.vol")
        path.write_bytes(kretz_bytes(kretz_native(samples, STEP_MM, FIRST_MM, AXIS_MM, THETA, PHI)))
        scan = sonofetal.load(path, kretz_voxel_mm=VOXEL_MM)
        agreeing = np.mean(np.abs(plain(samples, scan.grid).astype(np.int16) - scan.array) <= 1)
        ours = cpu_seconds(lambda: sonofetal.load(path, kretz_voxel_mm=VOXEL_MM))
        theirs = cpu_seconds(lambda: plain(samples, scan.grid), warm_up=False)
        seconds, megabytes = command_cost(
            "convert", path, "-o", Path(scratch, "out"), "--kretz-voxel", VOXEL_MM
        )
    print(f"grid {scan.grid.shape}; {agreeing:.4%} of voxels within one grey level")
    print(f"load {ours:.2f} CPU s, plain {theirs:.2f} CPU s: {theirs / ours:.1f}x")
    print(f"convert command: {seconds:.2f} CPU s, {megabytes:.0f} MB at peak")
