"""3D obstetric ultrasound, from the scanner's files to a checked table. Research software."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# ONNX Runtime reads this when it is imported, and otherwise starts its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from sonofetal.brain.measure import measure_brain as measure_brain
    from sonofetal.brain.measure import standard_plane as standard_plane
    from sonofetal.brain.predict import align_brain as align_brain
    from sonofetal.brain.result import BrainAlignment as BrainAlignment
    from sonofetal.commands.brain import run_brain as run_brain
    from sonofetal.commands.convert import convert as convert
    from sonofetal.commands.demo import demo as demo
    from sonofetal.commands.fuse import load_atlases as load_atlases
    from sonofetal.commands.fuse import run_fuse as run_fuse
    from sonofetal.commands.head import run_head as run_head
    from sonofetal.commands.inspect import inspect as inspect
    from sonofetal.commands.placenta import run_placenta as run_placenta
    from sonofetal.commands.simulate_brain import simulate_brain as simulate_brain
    from sonofetal.commands.simulate_placenta import simulate_placenta as simulate_placenta
    from sonofetal.commands.template import template as template
    from sonofetal.crossval.brain import crossval_brain as crossval_brain
    from sonofetal.crossval.placenta.run import crossval_placenta as crossval_placenta
    from sonofetal.errors import GeometryError as GeometryError
    from sonofetal.errors import ModelError as ModelError
    from sonofetal.errors import ScanError as ScanError
    from sonofetal.errors import SonofetalError as SonofetalError
    from sonofetal.errors import UsageError as UsageError
    from sonofetal.evaluation.results import evaluate as evaluate
    from sonofetal.fusion.atlas import Atlas as Atlas
    from sonofetal.fusion.multi_atlas import fuse as fuse
    from sonofetal.fusion.settings import FusionSettings as FusionSettings
    from sonofetal.geometry import Grid as Grid
    from sonofetal.geometry import Volume as Volume
    from sonofetal.head.measure import HeadMeasurement as HeadMeasurement
    from sonofetal.head.measure import measure_head as measure_head
    from sonofetal.io.image import load_image as load_image
    from sonofetal.io.labels import load_mask as load_mask
    from sonofetal.io.loadsave import load as load
    from sonofetal.io.loadsave import save as save
    from sonofetal.io.segmentation import save_segmentation as save_segmentation
    from sonofetal.models.runtime import Model as Model
    from sonofetal.placenta.predict import PlacentaSegmentation as PlacentaSegmentation
    from sonofetal.placenta.predict import segment_placenta as segment_placenta
    from sonofetal.training.brain.train import train_brain as train_brain
    from sonofetal.training.placenta.train import train_placenta as train_placenta
    from sonofetal.training.slices.train import train_slices as train_slices

# Names load on first use, so that `--help` is quick and only training needs PyTorch.
_MODULES = {
    "brain.predict": ["align_brain"],
    "brain.measure": ["measure_brain", "standard_plane"],
    "brain.result": ["BrainAlignment"],
    "commands.brain": ["run_brain"],
    "commands.convert": ["convert"],
    "crossval.placenta.run": ["crossval_placenta"],
    "crossval.brain": ["crossval_brain"],
    "commands.demo": ["demo"],
    "commands.fuse": ["load_atlases", "run_fuse"],
    "commands.head": ["run_head"],
    "commands.inspect": ["inspect"],
    "commands.placenta": ["run_placenta"],
    "commands.simulate_brain": ["simulate_brain"],
    "commands.simulate_placenta": ["simulate_placenta"],
    "commands.template": ["template"],
    "errors": ["GeometryError", "ModelError", "ScanError", "SonofetalError", "UsageError"],
    "evaluation.results": ["evaluate"],
    "fusion.atlas": ["Atlas"],
    "fusion.multi_atlas": ["fuse"],
    "fusion.settings": ["FusionSettings"],
    "geometry": ["Grid", "Volume"],
    "head.measure": ["HeadMeasurement", "measure_head"],
    "io.image": ["load_image"],
    "io.labels": ["load_mask"],
    "io.loadsave": ["load", "save"],
    "io.segmentation": ["save_segmentation"],
    "models.runtime": ["Model"],
    "placenta.predict": ["PlacentaSegmentation", "segment_placenta"],
    "training.brain.train": ["train_brain"],
    "training.placenta.train": ["train_placenta"],
    "training.slices.train": ["train_slices"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sonofetal' has no attribute '{name}'")
    return getattr(import_module(f"sonofetal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
