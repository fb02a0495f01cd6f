"""Figure 5 of Namburete 2018: what the network said of slices from one end of the stack to the other."""

import numpy as np
from PIL import Image

from sonofetal.brain.slices.search import SliceFinding
from sonofetal.geometry import Volume
from sonofetal.geometry.resample import resample
from sonofetal.report import drawing

VOTES_PICTURE = "slice_votes.jpg"
_ACROSS, _DOWN, _TILE = 5, 2, (176, 132)
_WORDS = {
    "level": ("", "inferior", "superior"),
    "facing": ("", "faces left", "faces right"),
    "eye_present": ("", "", "eye"),
}


def draw_slice_votes(found: SliceFinding) -> dict[str, bytes]:
    """Each slice has its height z from 0 to 1, the classes other than "ignore", and both maps' outlines."""
    stack, count = found.stack, found.stack.grid.shape[2]
    sheet = Image.new("RGB", (_ACROSS * (_TILE[0] + 2), _DOWN * (_TILE[1] + 2)), (40, 40, 40))
    for number, index in enumerate(np.linspace(0, count - 1, _ACROSS * _DOWN + 2)[1:-1].round().astype(int)):
        grid = stack.grid.cropped((slice(None), slice(None), slice(index, index + 1))).resized((*_TILE, 1))
        pixels = drawing.toned(resample(found.grey, grid).array[..., 0].T)[..., None].repeat(3, axis=2)
        for task, colour in (("skull", drawing.OUTLINE), ("eye", drawing.ACCENT)):
            pixels[
                drawing.edge(resample(Volume(stack.answers[task], stack.grid), grid).array[..., 0].T > 0.5)
            ] = colour
        tile = Image.fromarray(pixels)
        said = ", ".join(
            word for task, words in _WORDS.items() if (word := words[stack.classes(task)[index]])
        )
        drawing.write(tile, f"z = {index / (count - 1):.2f}", (4, 4), "lt")
        drawing.write(tile, said or "ignore", (4, _TILE[1] - 5), "ls")
        sheet.paste(tile, (number % _ACROSS * (_TILE[0] + 2), number // _ACROSS * (_TILE[1] + 2)))
    return {VOTES_PICTURE: drawing.jpeg(sheet)}
