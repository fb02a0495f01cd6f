"""3D obstetric ultrasound, from the scanner's files to a checked table. Research software."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# ONNX Runtime reads this when it is imported, and otherwise starts its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from sonofetal.brain.align import align_brain as align_brain
    from sonofetal.brain.planes import measure_brain as measure_brain
    from sonofetal.brain.planes import standard_plane as standard_plane
    from sonofetal.brain.result import BrainAlignment as BrainAlignment
    from sonofetal.cohort.brain import run_brain as run_brain
    from sonofetal.cohort.convert import convert as convert
    from sonofetal.cohort.crossval_brain import crossval_brain as crossval_brain
    from sonofetal.cohort.crossval_placenta import crossval_placenta as crossval_placenta
    from sonofetal.cohort.demo import demo as demo
    from sonofetal.cohort.fuse import load_atlases as load_atlases
    from sonofetal.cohort.fuse import run_fuse as run_fuse
    from sonofetal.cohort.head import run_head as run_head
    from sonofetal.cohort.inspection import inspect as inspect
    from sonofetal.cohort.placenta import run_placenta as run_placenta
    from sonofetal.cohort.simulate_brain import simulate_brain as simulate_brain
    from sonofetal.cohort.simulate_placenta import simulate_placenta as simulate_placenta
    from sonofetal.cohort.template import template as template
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
    from sonofetal.placenta.segment import PlacentaSegmentation as PlacentaSegmentation
    from sonofetal.placenta.segment import segment_placenta as segment_placenta
    from sonofetal.training.brain import train_brain as train_brain
    from sonofetal.training.placenta import train_placenta as train_placenta
    from sonofetal.training.slices import train_slices as train_slices

# Names load on first use, so that `--help` is quick and only training needs PyTorch.
_MODULES = {
    "brain.align": ["align_brain"],
    "brain.planes": ["measure_brain", "standard_plane"],
    "brain.result": ["BrainAlignment"],
    "cohort.brain": ["run_brain"],
    "cohort.convert": ["convert"],
    "cohort.crossval_placenta": ["crossval_placenta"],
    "cohort.crossval_brain": ["crossval_brain"],
    "cohort.demo": ["demo"],
    "cohort.fuse": ["load_atlases", "run_fuse"],
    "cohort.head": ["run_head"],
    "cohort.inspection": ["inspect"],
    "cohort.placenta": ["run_placenta"],
    "cohort.simulate_brain": ["simulate_brain"],
    "cohort.simulate_placenta": ["simulate_placenta"],
    "cohort.template": ["template"],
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
    "placenta.segment": ["PlacentaSegmentation", "segment_placenta"],
    "training.brain": ["train_brain"],
    "training.placenta": ["train_placenta"],
    "training.slices": ["train_slices"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sonofetal' has no attribute '{name}'")
    return getattr(import_module(f"sonofetal.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
