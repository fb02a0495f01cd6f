"""A model folder while it is being trained, and when it is finished."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sonofetal import __version__
from sonofetal.datasets.labelled import dataset_stamp
from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_bytes, write_json
from sonofetal.io.digests import sha256
from sonofetal.io.work_folder import WorkFolder
from sonofetal.models.description import DESCRIPTION_FILE, Description, Design, Network, TrainingData
from sonofetal.models.runtime import QUICK_FILE, Model
from sonofetal.training.core import export
from sonofetal.training.core.loop import State
from sonofetal.training.core.network import EMPTY_LOGIT, Net, build
from sonofetal.training.core.quantise import quantised

_WORK_FOLDER = "training-in-progress"
_JOB_FILE = "job.json"
_MODEL_FILES = (DESCRIPTION_FILE, "*.onnx", "forest*.npz", "atlases")


@contextmanager
def in_progress(
    folder: Path,
    scans: Sequence[ScanRef],
    options: Mapping[str, object],
    defaults: Mapping[str, object],
    outputs: Sequence[str] = _MODEL_FILES,
    parts: Sequence[str] = ("training",),
) -> Iterator[Path]:
    """The folder for work in progress, which belongs to one dataset and one set of options.

    `outputs` are patterns of what will be written. Once the first exists the job is finished, and its work is
    removed. Calls that share a job each lock their own `parts` of it.
    """
    work = WorkFolder(WorkFolder(folder).path / _WORK_FOLDER)
    is_begun = (work.path / _JOB_FILE).exists()
    if (folder / outputs[0]).exists():
        finished = "a finished model" if outputs[0] == DESCRIPTION_FILE else "results"
        raise UsageError(f"{folder}: already holds {finished}. Choose another output folder.")
    in_the_way = [path for pattern in outputs for path in folder.glob(pattern)]
    if in_the_way and not is_begun:
        raise UsageError(
            f"{in_the_way[0]}: is not ours, and would be replaced. Choose another output folder."
        )
    job = {**options, "dataset": dataset_stamp(scans)}
    with ExitStack() as locks:
        for part in dict.fromkeys(parts):
            locks.enter_context(work.locked(part))
        if is_begun and not work.resumes(_JOB_FILE, job, defaults):
            if any(work.path.rglob("*.safetensors")) or any(work.path.rglob("*.onnx")):
                raise UsageError(
                    f"{folder}: holds unfinished training on other data or options. "
                    "Repeat that command to resume it, or choose another output folder."
                )
            work.clear()
        work.begin(_JOB_FILE, job)
        yield work.path
    if (folder / outputs[0]).exists():
        shutil.rmtree(work.path, ignore_errors=True)


def start_network(name: str, design: Design, base: Model | None, seed: int) -> Net:
    """A new network, or that of the model being fine-tuned."""
    network = build(base.designs[name] if base else design, seed)
    if base:
        export.load_weights(network, base.weights[name])
    return network


def with_maps(known: Net, known_maps: Sequence[str], design: Design, maps: Sequence[str]) -> Net:
    """A U-Net with the weights of another, whose maps are matched by name. A new one starts nearly empty."""
    network = build(design, 0)
    weights = known.state_dict()
    for name, tensor in network.state_dict().items():
        if not name.startswith("mask."):
            tensor.copy_(weights[name])
            continue
        rows = tensor.unflatten(0, (len(maps), -1))
        for number, key in enumerate(maps):
            if key in known_maps:
                rows[number] = weights[name].unflatten(0, (len(known_maps), -1))[known_maps.index(key)]
            else:
                rows[number] = EMPTY_LOGIT if name == "mask.bias" else 0.0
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
    entries = {}
    files = list(files)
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
    hashes = {name: sha256(folder / name) for name in files}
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
