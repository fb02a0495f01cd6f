"""Meshes as binary PLY."""

from pathlib import Path

import numpy as np

from sonofetal.geometry.mesh import Mesh
from sonofetal.geometry.transforms import RAS_TO_LPS
from sonofetal.io.atomic import write_bytes


def save_mesh(mesh: Mesh, path: Path) -> None:
    """In LPS millimetres, as 3D Slicer writes meshes, with the comment by which it knows that."""
    header = (
        "ply\nformat binary_little_endian 1.0\ncomment SPACE=LPS\n"
        f"element vertex {len(mesh.vertices_mm)}\nproperty float x\nproperty float y\nproperty float z\n"
        f"element face {len(mesh.faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    faces = np.empty(len(mesh.faces), [("count", "u1"), ("vertices", "<i4", 3)])
    faces["count"] = 3
    faces["vertices"] = mesh.faces
    vertices = (mesh.vertices_mm @ RAS_TO_LPS[:3, :3]).astype("<f4")
    write_bytes(path, header.encode() + vertices.tobytes() + faces.tobytes())
