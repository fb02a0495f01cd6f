"""Runs greedy and ANTs for fusion.py, in an environment that has picsl-greedy, antspyx and SimpleITK.

    python fusion_peers.py deformable|fusion|whole|dataset FOLDER ATLAS_COUNT

FOLDER has scan, image<n> and labels<n> as .nii, and mask.nii where one is needed. Results are written
there, with the CPU seconds in seconds.txt. Imports and file reading are not counted.
"""

import sys
import tempfile
import time
from pathlib import Path

import ants
import numpy as np
import SimpleITK as sitk
from picsl_greedy import Greedy3D

QUIET = "-threads 1 -V 0"


def register(scan, image, labels, mask=None, affine_file=None, metric="SSD"):
    """The image and labels on the scan's grid. With no `affine_file`, they are in line already."""
    greedy, start, chain = Greedy3D(), "", ""
    if affine_file:
        masks, masking = ({}, "") if mask is None else ({"k": mask}, "-gm k")
        options = f"-a -dof 12 -seed 1 -i f m {masking} -m {metric} -ia-image-centers -n 100x50x10"
        greedy.execute(f"{QUIET} {options} -o {affine_file}", f=scan, m=image, **masks)
        start, chain = f"-it {affine_file}", affine_file
    greedy.execute(f"{QUIET} -i f m {start} -m NCC 4x4x4 -n 100x50x10 -o w", f=scan, m=image, w=None)
    greedy.execute(f"{QUIET} -rf f -rm m wi -ri LINEAR -rm l wl -r w {chain}", l=labels, wi=None, wl=None)
    return sitk.GetArrayFromImage(greedy["wi"]), sitk.GetArrayFromImage(greedy["wl"]) > 0.5


def fuse(scan, images, labels, mask):
    """ANTs's joint fusion, with the defaults of its own command line."""

    def convert(array):
        return ants.from_numpy(array.T.astype(np.float32))

    result = ants.joint_label_fusion(
        convert(scan),
        convert(mask),
        [convert(image) for image in images],
        label_list=[convert(array) for array in labels],
        rad=2,
        r_search=3,
        beta=2,
        rho=0.1,
        usecor=True,
    )
    return (result["probabilityimages"][-1].numpy().T > 0.5) & (mask > 0)


def main(task, folder, count):
    def read(name):
        path = folder / f"{name}.nii"
        return sitk.ReadImage(path, sitk.sitkFloat32) if path.exists() else None

    tempfile.tempdir = str(folder)  # antspyx leaves its probability files behind.
    scan, mask, array = read("scan"), read("mask"), sitk.GetArrayFromImage
    atlases = [(read(f"image{n}"), read(f"labels{n}")) for n in range(count)]
    start = time.process_time()
    if task == "deformable":
        results = [register(scan, *atlas)[1] for atlas in atlases]
    elif task == "fusion":
        images, labels = zip(*(map(array, atlas) for atlas in atlases), strict=True)
        results = [fuse(array(scan), images, labels, array(mask))]
    else:
        # The paper's affine metric is also the cheapest, but needs one grey scale, which a dataset may lack.
        metric = "SSD" if task == "whole" else "NCC 4x4x4"
        warped = [register(scan, *atlas, mask, folder / "affine.mat", metric) for atlas in atlases]
        images, labels = zip(*warped, strict=True)
        results = [fuse(array(scan), images, labels, np.any(labels, axis=0))]
    (folder / "seconds.txt").write_text(str(time.process_time() - start))
    np.save(folder / "results.npy", [result.T for result in results])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
