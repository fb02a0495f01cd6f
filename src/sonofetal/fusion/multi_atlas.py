"""Segmenting a scan from atlases: affine placement, deformable registration, then label fusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import getfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from sonofetal.display import brief
from sonofetal.errors import ScanError, UsageError
from sonofetal.fusion import joint
from sonofetal.fusion.atlas import Atlas, WarpedAtlas, check_image, encode
from sonofetal.fusion.kernels import KERNELS as FUSION_KERNELS
from sonofetal.fusion.placement import box_with_margin, place_on_image, place_on_prior
from sonofetal.fusion.settings import DEFAULT_SETTINGS, PAPER_SETTINGS, FusionSettings
from sonofetal.geometry import Grid, Volume, filters
from sonofetal.geometry.grid import Box
from sonofetal.io.loadsave import FilePath, load
from sonofetal.keywords import checks_keywords
from sonofetal.registration.deformable import register_deformable
from sonofetal.registration.kernels import KERNELS as REGISTRATION_KERNELS
from sonofetal.registration.region import Region

__all__ = [
    "PAPER_SETTINGS",
    "Fusion",
    "FusionSettings",
    "WarpedAtlas",
    "fuse",
    "fuse_warped",
    "is_compiled",
    "warp_atlases",
]

_MARGIN = 0.2
"""Room around the placed labels for them to deform into, as a share of the structure's size."""
_LEAST_OVERLAP = 0.4
"""The Dice between warped atlases. Those that have found the structure have about twice as much."""

_NO_ATLASES = "there are no atlases. Give at least one labelled scan."


@dataclass(frozen=True, eq=False)
class Fusion:
    """`labels` is on the scan's grid, with the atlases' own values. It may be empty.

    `atlas_names` and `similarities` (see `WarpedAtlas`) are those of the atlases used, best first.
    `shares[0]` is the background's probability in `box` of the scan, and `shares[n + 1]` that of
    `values[n]`. They are coarsened to `most_voxels`. Outside the box, all is background.
    """

    labels: Volume
    atlas_names: tuple[str, ...]
    similarities: tuple[float, ...]
    values: tuple[int, ...]
    box: Box
    shares: np.ndarray

    def __repr__(self) -> str:
        return brief(self, "labels", "values")

    def probability(self, value: int | None = None) -> Volume:
        """Float32 from 0 to 1 on the scan's grid, of one label value or, with None, of any but 0."""
        result = Volume.zeros(self.labels.grid, np.float32)
        if value == 0:
            result.array.fill(1)
        known = (0, *self.values)
        if value is not None and value not in known:
            return result
        share = 1 - self.shares[0] if value is None else self.shares[known.index(value)]
        inside = result.array[self.box]
        for slab in filters.slabs(inside.shape):
            inside[..., slab] = filters.enlarge(share, inside.shape, slab).clip(0, 1)
        return result


@checks_keywords
def fuse(
    scan: Volume | FilePath,
    atlases: Sequence[Atlas],
    prior: Volume | FilePath | None = None,
    settings: FusionSettings = DEFAULT_SETTINGS,
) -> Fusion:
    """Segment a scan from atlases: `warp_atlases`, then `fuse_warped`.

    Parameters
    ----------
    scan : Volume or path
    atlases : sequence of Atlas
        `load_atlases` reads them from a dataset.
    prior : Volume or path, optional
        A mask or probability of the structure, on the scan's grid.
    settings : FusionSettings

    Raises
    ------
    ScanError
        If there is no prior, and the atlases do not agree on where the structure is.

    Examples
    --------
    >>> labels = fuse("scan.nii.gz", load_atlases("dataset")).labels  # doctest: +SKIP
    """
    if not isinstance(scan, Volume):
        scan = load(scan)
    if prior is not None and not isinstance(prior, Volume):
        prior = load(prior)
    warped = warp_atlases(scan, atlases, prior=prior, settings=settings)
    if prior is None and len(warped) > 1 and (overlap := _mutual_overlap(warped)) < _LEAST_OVERLAP:
        raise ScanError(
            f"the atlases put the structure in different places (their labels overlap by {overlap:.0%}). "
            "Fusion alone needs scans that roughly correspond as a whole. For a structure that may lie "
            "anywhere, as a placenta does, train on these labels with `sonofetal train placenta`."
        )
    return fuse_warped(scan, warped, settings)


def warp_atlases(
    scan: Volume,
    atlases: Sequence[Atlas],
    *,
    prior: Volume | None = None,
    settings: FusionSettings = DEFAULT_SETTINGS,
) -> list[WarpedAtlas]:
    """The most similar atlases, best first, registered onto one box of the scan around the structure.

    `prior` is a mask or probability of the structure on the scan's grid. With it, the structure may
    lie anywhere and in any pose. Without it, the whole images must roughly correspond.
    """
    if not atlases:
        raise UsageError(_NO_ATLASES)
    if not isinstance(atlases, Sequence) or not all(isinstance(atlas, Atlas) for atlas in atlases):
        raise UsageError("`atlases=` must be a list of Atlas. Read a dataset with load_atlases(dataset).")
    check_image(scan, "the scan")
    region = None if prior is None else _prior_region(prior, scan.grid)
    # The matrix products are too small to gain from threads, and the answer must not depend on them.
    with threadpool_limits(1):
        if region is None:
            placements = place_on_image(scan, atlases)
        else:
            placements = place_on_prior(scan, atlases, region, settings.prior_weight)
        best = sorted(placements, key=lambda placement: -placement.fit.correlation)[: settings.atlas_count]
        points = [p.structure_mm for p in best] + ([region.points_mm] if region else [])
        size_mm = region.size_mm if region else float(np.median([p.atlas.region.size_mm for p in best]))
        margin_mm = max(_MARGIN * size_mm, 5 * scan.grid.spacing_mm.min())
        part = scan.cropped(box_with_margin(scan.grid, np.concatenate(points), margin_mm))
        check_image(part, "the scan around the structure")
        grid = _at_most(part.grid, settings.most_voxels)
        label_mm = size_mm / max(len(p.atlas.values) for p in best) ** (1 / 3)
        finest_mm, warped = label_mm / settings.voxels_across if settings.voxels_across else 0.0, []
        for atlas, channels, (start, similarity) in best:
            warp = register_deformable(channels, grid, start, settings.deformable, finest_mm=finest_mm)
            warped.append(atlas.warped(warp, similarity))
    return warped


def fuse_warped(
    scan: Volume, warped: Sequence[WarpedAtlas], settings: FusionSettings = DEFAULT_SETTINGS
) -> Fusion:
    """Fuse all the atlases given, which come from one call of `warp_atlases` on this scan."""
    if not warped:
        raise UsageError(_NO_ATLASES)
    grid = warped[0].image.grid
    corners = np.round(scan.grid.to_index(grid.corners_mm) + 0.5).astype(int)
    box = tuple(
        slice(max(low, 0), high) for low, high in zip(corners[0].tolist(), corners[-1].tolist(), strict=True)
    )
    if not scan.array[box].size or not all(
        atlas.image.grid.matches(scan.grid.cropped(box).resized(grid.shape)) for atlas in warped
    ):
        raise UsageError("the warped atlases are not on one box of this scan. Warp them in one call.")
    part = scan.cropped(box)
    coarsened = part.grid.shape != grid.shape
    check_image(part, "the scan around the structure")
    labels = [atlas.labels.array for atlas in warped]
    values = np.unique(np.concatenate([array[array != 0] for array in labels]))
    codes, count = [encode(array, values) for array in labels], len(values) + 1
    if settings.method == "vote":
        shares = joint.majority_vote(codes, count)
    else:
        images, mask = [atlas.image.array for atlas in warped], joint.disputed(codes, settings.band_radius)
        with threadpool_limits(1):
            grey = filters.shrink(part.array, grid.shape) if coarsened else part.array
            shares = joint.joint_fusion(grey, images, codes, count, mask, settings)
    # With the layout of the arrays that they are enlarged into.
    shares = np.ascontiguousarray(shares.transpose(0, 3, 2, 1)).transpose(0, 3, 2, 1)
    found = Volume.zeros(scan.grid, values.dtype)
    _likeliest(shares, values, found.array[box])
    names, similarities = tuple(a.name for a in warped), tuple(a.similarity for a in warped)
    return Fusion(found, names, similarities, tuple(values.tolist()), box, shares)


def is_compiled() -> bool:
    """Whether the kernels are in memory or in numba's cache, so that a run will not pause to compile."""
    for kernel in (*REGISTRATION_KERNELS, *FUSION_KERNELS):
        if not kernel.signatures and kernel.stats.cache_path is None:
            return False
        written = Path(getfile(kernel.py_func)).stat().st_mtime
        indexes = Path(str(kernel.stats.cache_path)).glob(f"kernels.{kernel.py_func.__name__}-*.nbi")
        if not kernel.signatures and not any(index.stat().st_mtime >= written for index in indexes):
            return False
    return True


def _mutual_overlap(warped: Sequence[WarpedAtlas]) -> float:
    """The Dice of all pairs of atlases together, whatever their labels' values."""
    votes = np.zeros(warped[0].labels.grid.shape, np.float32)
    for atlas in warped:
        votes += atlas.labels.array != 0
    votes = votes[votes > 0]
    return float(votes.dot(votes - 1) / max(votes.sum() * (len(warped) - 1), 1))


def _at_most(grid: Grid, voxels: int | None) -> Grid:
    """The grid with its finest axes coarsened until it has no more voxels than that."""
    shape, voxel_mm = np.array(grid.shape), grid.spacing_mm.min()
    while voxels and shape.prod() > voxels:
        voxel_mm *= 1.02
        shape = np.clip(np.ceil(grid.extent_mm / voxel_mm), 1, grid.shape).astype(int)
    return grid.resized(shape.tolist())


def _likeliest(shares: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write each voxel's label into `out`, whose voxels may be finer than those of `shares`."""
    for slab in filters.slabs(out.shape):
        most = filters.enlarge(shares[0], out.shape, slab)
        for value, coarse in zip(values, shares[1:], strict=True):
            share = filters.enlarge(coarse, out.shape, slab)
            out[..., slab][share > most] = value
            most = np.maximum(most, share)


def _prior_region(prior: Volume, grid: Grid) -> Region:
    if not prior.grid.matches(grid):
        raise UsageError("the prior is not on the scan's grid. Resample it onto the scan.")
    if not np.isfinite([prior.array.min(), prior.array.max()]).all():
        raise ScanError("the prior has NaN or infinite voxels. Give a mask, or probabilities from 0 to 1.")
    if not (mask := prior.array >= 0.5).any():
        raise ScanError("the prior is empty: no voxel reaches 0.5. Check that the scan shows the structure.")
    return Region(Volume(mask, grid))
