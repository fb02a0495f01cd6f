"""4x4 matrices that act on column vectors, and the rotations inside them."""

from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Between our world and that of ITK, DICOM and most NRRD files. It is its own inverse."""


def affine(linear: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
    """The 4x4 matrix of `x -> linear @ x + offset`."""
    matrix = np.eye(4)
    matrix[:3, :3] = linear
    matrix[:3, 3] = offset
    return matrix


def apply(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Points of shape (..., 3) under a 4x4 matrix."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def is_rigid(matrix: np.ndarray) -> bool:
    """Whether a matrix is a 4x4 proper rotation and shift, to the precision of a typed file."""
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], [0, 0, 0, 1]):
        return False
    linear = matrix[:3, :3]
    return bool(np.allclose(linear @ linear.T, np.eye(3), atol=5e-3) and np.linalg.det(linear) > 0)


def nearest_rotation(linear: np.ndarray) -> np.ndarray:
    """The proper rotation nearest to a 3x3 matrix; of one that mirrors, with its first column flipped."""
    left, _, right = np.linalg.svd(linear)
    axes = left @ right
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    return axes


def plane_equation(plane_to_world: np.ndarray) -> np.ndarray:
    """a, b, c and d of `ax + by + cz + d = 0`, with a unit normal, for the plane z = 0 of a rigid frame."""
    return np.linalg.inv(plane_to_world)[2]


def onto_plane(plane_to_world: np.ndarray, equation: ArrayLike) -> np.ndarray:
    """The frame of a plane, tilted and shifted as little as brings it onto another `plane_equation`."""
    *normal, offset = np.divide(equation, np.linalg.norm(np.asarray(equation)[:3]))
    axes = plane_to_world[:3, :3]
    origin = plane_to_world[:3, 3]
    facing = np.copysign(1, axes[:, 2] @ normal) * np.array(normal)
    tilt = Rotation.align_vectors([facing], [axes[:, 2]])[0].as_matrix()
    return affine(tilt @ axes, origin - (origin @ normal + offset) * np.array(normal))


def rotation(vector: ArrayLike) -> np.ndarray:
    """The 3x3 rotation about `vector` by its length in radians."""
    return Rotation.from_rotvec(np.array(vector, dtype=float)).as_matrix()


def rotation_vector(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `rotation`."""
    return Rotation.from_matrix(np.array(matrix)).as_rotvec()


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """A 3x3 rotation drawn uniformly."""
    return Rotation.from_quat(rng.normal(size=4)).as_matrix()


def random_direction(rng: np.random.Generator) -> np.ndarray:
    """A unit vector drawn uniformly."""
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def angle_deg(first: np.ndarray, second: np.ndarray) -> float:
    """The angle of the turn between two rotations, each 3x3 or the corner of a 4x4."""
    cosine = (np.sum(first[:3, :3] * second[:3, :3]) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


CUBE_SYMMETRIES = np.array(
    [
        np.eye(3)[list(order)] * signs
        for order in permutations(range(3))
        for signs in product((1, -1), repeat=3)
    ]
)
"""The 48 signed permutation matrices, the identity first."""

CUBE_ROTATIONS = CUBE_SYMMETRIES[np.linalg.det(CUBE_SYMMETRIES) > 0]
LONG_AXIS_ROTATIONS = CUBE_ROTATIONS[CUBE_ROTATIONS[:, 1, 1] != 0]
"""The eight that leave y along y, the identity first."""


def turn_array(array: np.ndarray, symmetry: np.ndarray) -> np.ndarray:
    """A view whose value at `p`, counted from the centre, is the array's at `symmetry @ p`."""
    sources = np.abs(symmetry).argmax(axis=0)
    steps = symmetry[sources, range(3)].astype(int).tolist()
    return array.transpose(sources)[tuple(slice(None, None, step) for step in steps)]
