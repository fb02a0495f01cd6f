"""Turn a medium into B-mode grey along the beams. Every setting of the scanner is drawn at random."""

import numpy as np

from sonofetal.geometry import filters
from sonofetal.simulate.medium import Medium

_NEPER_PER_DB = np.float32(np.log(10) / 20)


def render(medium: Medium, rng: np.random.Generator) -> np.ndarray:
    """uint8 samples in the shape of the medium's sweep, ready for `Sweep.scan_convert`."""
    scatter, sheet, loss, impedance = medium.properties.reshape(4, *medium.sweep.shape)
    # Averaged and compounded volumes show neither the beam's direction nor speckle.
    artefacts = 1.0 if rng.random() < 0.8 else rng.uniform(0, 0.3)
    mirrored = _mirror_echoes(medium, sheet, impedance, artefacts, rng)
    transmitted = _transmission(medium, loss, artefacts, rng)
    echo = (scatter + mirrored) * transmitted
    echo = _reverberate(medium, echo, np.minimum(sheet, 6) * transmitted, artefacts, rng)
    envelope = _speckle(medium, echo, artefacts, rng)
    return _display(medium, envelope, rng)


def _mirror_echoes(
    medium: Medium, sheet: np.ndarray, impedance: np.ndarray, artefacts: float, rng: np.random.Generator
) -> np.ndarray:
    """Echoes from bone, membranes and interfaces, which fade as the surface turns from the beam."""
    steps = (medium.extent_mm / medium.sweep.shape / medium.sample_mm).tolist()
    interface = np.sqrt(sum(g * g for g in np.gradient(impedance, *steps)))
    across, aside, along = (g * g for g in np.gradient(filters.blur(sheet + impedance, 0.7), *steps))
    # A thin sheet has no gradient at its middle, so the squares are pooled before they are compared.
    facing = (filters.blur(along, 1.2) + 1e-6) / (filters.blur(across + aside + along, 1.2) + 3e-6)
    floor = 1 - artefacts * (1 - 10 ** rng.uniform(-2.2, -0.3))
    return (sheet + interface) * (floor + (1 - floor) * facing ** rng.uniform(0.7, 4))


def _transmission(medium: Medium, loss: np.ndarray, artefacts: float, rng: np.random.Generator) -> np.ndarray:
    """The share of the beam left at each sample, after attenuation, shadows and the depth gain."""
    sweep = medium.sweep
    lost_db = (np.cumsum(loss, axis=2) - loss) * np.float32(sweep.step_mm)
    lost_db -= rng.uniform(0.3, 1) * lost_db.mean(axis=(0, 1))
    lost_db += np.linspace(0, rng.uniform(-6, 14), sweep.depth_samples, dtype=np.float32)
    if rng.random() < 0.4:  # Poor contact, gas or a rib darkens whole beams.
        beams = filters.smooth_noise((*sweep.shape[:2], 1), (rng.uniform(3, 12), rng.uniform(3, 12), 1), rng)
        lost_db += np.maximum(beams - rng.uniform(0.3, 1.5), 0) * rng.uniform(5, 25)
    return np.exp(np.clip(lost_db, -12, 80) * (-artefacts * _NEPER_PER_DB))


def _reverberate(
    medium: Medium, echo: np.ndarray, reflector: np.ndarray, artefacts: float, rng: np.random.Generator
) -> np.ndarray:
    """Trail haze and repeats behind strong reflectors, which hides the hemisphere nearer the probe."""
    if rng.random() < 0.2:
        return echo
    delay = medium.sweep.radii_mm[:, None] - medium.sweep.radii_mm
    reach = rng.uniform(0.05, 0.25) * medium.extent_mm[2]
    ripple = 1 + rng.uniform(0, 0.8) * np.cos(2 * np.pi * delay / rng.uniform(3, 12))
    tail = (delay > 1) * np.exp(-np.minimum((delay / reach) ** 2, 30)) * ripple * medium.sweep.step_mm
    spread = [filters.gaussian_matrix(np.arange(n), n, rng.uniform(1, 3)) for n in echo.shape[:2]]
    haze = filters.along_axes(reflector, [*spread, tail])
    haze *= artefacts / (float(np.percentile(haze[::3, ::3, ::3], 97)) + 1e-3)
    masked = np.minimum(haze, 1) * rng.uniform(0, 0.9) * (reflector < 0.5)
    return echo * (1 - masked) + haze * 10 ** rng.uniform(-1.1, 0.05)


def _speckle(medium: Medium, echo: np.ndarray, artefacts: float, rng: np.random.Generator) -> np.ndarray:
    """Blur by the beam's width, and multiply by the envelope of random scatterers of that width."""
    width_mm = rng.uniform(0.3, 1) * np.array([rng.uniform(0.7, 1.7), rng.uniform(0.5, 1.2), 0.5])
    sigma = np.maximum(width_mm * medium.sweep.shape / medium.extent_mm, 0.35)
    grain = sigma * rng.uniform(0.6, 1.6)
    power = sum(filters.blur(rng.standard_normal(echo.shape, dtype=np.float32), grain) ** 2 for _ in range(2))
    contrast = artefacts * rng.uniform(0.15, 1)
    floor = 10 ** rng.uniform(-2.2, -1.1)
    return (filters.blur(echo, sigma) + floor) * (power / np.mean(power) + 1e-3) ** (contrast / 2)


def _display(medium: Medium, envelope: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uneven gain, log compression and a grey map."""
    level_db = np.log(envelope) / _NEPER_PER_DB
    level_db += medium.noise(rng.uniform(25, 70), rng).reshape(envelope.shape) * rng.uniform(0, 2.5)
    dark, middle, bright = np.percentile(level_db[::3, ::3, ::3], [rng.uniform(0, 10), 50, 99.8]).tolist()
    white = bright + rng.uniform(-3, 6)
    black = min(dark - rng.uniform(0, 8), middle - 8)
    grey = np.clip((level_db - black) / max(white - black, 10), 0, 1) ** rng.uniform(0.9, 2.6)
    return (grey * 255 + 0.5).astype(np.uint8)
