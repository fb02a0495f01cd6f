"""A model folder while it is being trained, and when it is finished."""

import hashlib
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal import __version__
from sonofetal.datasets.labelled import LabelledScan, dataset_stamp
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_bytes, write_json
from sonofetal.models.description import DESCRIPTION_FILE, Description, Design, Network, TrainingData
from sonofetal.models.runtime import QUICK_FILE, Model
from sonofetal.training.core import export
from sonofetal.training.core.loop import State
from sonofetal.training.core.network import Net, build
from sonofetal.training.core.quantise import quantised

_WORK_FOLDER = "training-in-progress"


def claim(folder: Path, scans: list[LabelledScan], options: dict[str, object]) -> Path:
    """The folder for work in progress, which belongs to one dataset and one set of options."""
    if (folder / DESCRIPTION_FILE).exists():
        raise UsageError(f"{folder}: already holds a finished model. Choose another output folder.")
    job = options | {"dataset": dataset_stamp(scans)}
    work = folder / _WORK_FOLDER
    if (work / "job.json").exists() and json.loads((work / "job.json").read_text()) != job:
        if any(work.rglob("*.safetensors")):
            raise UsageError(
                f"{folder}: holds unfinished training on other data or options. "
                "Repeat that command to resume it, or choose another output folder."
            )
        shutil.rmtree(work)
    write_json(work / "job.json", job)
    return work


def start_network(name: str, design: Design, base: Model | None, seed: int) -> Net:
    """A new network, or that of the model being fine-tuned."""
    network = build(base.designs[name] if base else design, seed)
    if base:
        export.load_weights(network, base.weights[name])
    return network


def write_model(
    folder: Path,
    task: str,
    networks: Mapping[str, tuple[Net, State]],
    history: list[TrainingData],
    files: Sequence[str] = (),
    sample_views: Mapping[str, np.ndarray] | None = None,
    **fields: Any,
) -> Model:
    """`files` are already in the folder. A network that has `sample_views` gets an 8-bit copy too.

    The description goes last: a folder without one is not yet a model.
    """
    entries, files = {}, list(files)
    for name, (network, state) in networks.items():
        weights = export.to_onnx(network)
        write_bytes(folder / f"{name}.onnx", weights)
        if sample_views and name in sample_views:
            files.append(QUICK_FILE.format(name))
            write_bytes(folder / files[-1], quantised(weights, sample_views[name]))
        digest = hashlib.sha256(weights).hexdigest()
        entries[name] = Network(
            design=network.design, sha256=digest, steps=state.step, loss=round(state.loss, 4)
        )
    hashes = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in files}
    description = Description(
        task=task,
        sonofetal_version=__version__,
        networks=entries,
        files=hashes,
        training_data=history,
        **fields,
    )
    write_json(folder / DESCRIPTION_FILE, description.model_dump())
    return Model(folder)
