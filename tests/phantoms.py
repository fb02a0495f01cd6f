"""A 2D head whose outer skull is known exactly, and folders of it in the public sets' layouts."""

import numpy as np
from PIL import Image
from scipy import ndimage

PIXEL_MM, BPD_MM, OFD_MM = 0.25, 52.0, 68.0
HC_MM = np.pi * (3 * 60 - np.sqrt((3 * 26 + 34) * (26 + 3 * 34)))
"""Ramanujan's formula."""


def head_image(seed=0, angle=0.3):
    """uint8 `[row, column]`: a bright skull that fades at the poles, a falx, and speckle."""
    rng = np.random.default_rng(seed)
    y, x = (np.indices((330, 440)) - np.array([170, 215])[:, None, None]) * PIXEL_MM
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    outer, inner = (
        np.hypot(along / (OFD_MM / 2 - wall), across / (BPD_MM / 2 - wall)) < 1 for wall in (0, 2)
    )
    echo = np.where(outer, 0.16, 0.25) + (outer & ~inner) * (0.3 + np.abs(across) / 45)
    echo += inner * (
        0.35 * (np.abs(across) < 0.5) + 0.2 * (np.hypot((along + 10) / 9, (np.abs(across) - 11) / 3) < 1)
    )
    speckle = np.hypot(*ndimage.gaussian_filter(rng.normal(0, 4, (2, *x.shape)), (0, 0.8, 1.5))) ** 0.5
    return np.clip(200 * ndimage.gaussian_filter(echo, 1) * speckle, 0, 255).astype(np.uint8)


def write_hc18(folder, count, hc_mm=HC_MM):
    """Each woman has two images, and each image a thin outline of its skull."""
    (folder / "training_set").mkdir(parents=True)
    steps = np.linspace(0, 2 * np.pi, 4000)
    ellipse = (OFD_MM * np.cos(steps) + 1j * BPD_MM * np.sin(steps)) / 2 / PIXEL_MM
    points = np.round(215 + 170j + np.exp(0.3j) * ellipse)
    outline = np.zeros((330, 440), np.uint8)
    outline[points.imag.astype(int), points.real.astype(int)] = 255
    lines = ["filename,pixel size(mm),head circumference (mm)"]
    for number in range(count):
        name = f"{number // 2:03}_{'2' * (number % 2)}HC"
        Image.fromarray(head_image(number)).save(folder / f"training_set/{name}.png")
        Image.fromarray(outline).save(folder / f"training_set/{name}_Annotation.png")
        lines.append(f"{name}.png,{PIXEL_MM},{hc_mm}")
    (folder / "training_set_pixel_size_and_HC.csv").write_text("\n".join(lines) + "\n")
    return folder


def write_fetal_planes(folder):
    """An image of each class. As in the download, lines end with a space."""
    (folder / "Images").mkdir(parents=True)
    planes = ("Trans-thalamic", "Trans-ventricular", "Trans-cerebellum", "Other", "Not A Brain")
    lines = ["Image_name;Patient_num;Plane;Brain_plane;Operator;US_Machine;Train"]
    for number, (woman, plane) in enumerate(zip((168, 168, 169, 170, 171), planes, strict=True)):
        name = f"Patient00{woman}_Plane3_{number}_of_5"
        is_head = plane != "Not A Brain"
        pixels = head_image(number) if is_head else speckled_tissue(number)
        Image.fromarray(pixels).convert("RGBA").save(folder / f"Images/{name}.png")
        lines.append(f"{name};{woman};Fetal {'brain' if is_head else 'thorax'};{plane};Op. 3;Aloka;1")
    (folder / "FETAL_PLANES_DB_data.csv").write_text("".join(f"{line} \n" for line in lines))
    return folder


def speckled_tissue(seed):
    """uint8, like `head_image`: patches of grey, and no head."""
    rng = np.random.default_rng(seed)
    echo = np.exp(25 * ndimage.gaussian_filter(rng.normal(size=(330, 440)), 20))
    return np.clip(50 * echo * rng.rayleigh(size=echo.shape) ** 0.5, 0, 255).astype(np.uint8)
