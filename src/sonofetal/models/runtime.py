"""Open a model folder, check it, and run its networks on ONNX Runtime."""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from sonofetal.errors import ModelError
from sonofetal.models.description import DESCRIPTION_FILE, FORMAT_VERSION, Description

_SHIPPED = Path(__file__).parent / "shipped"


class _Version(BaseModel):
    format_version: int


class Model:
    """A checked model folder. Load it once and pass it to any number of calls."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        content = self._read(DESCRIPTION_FILE)
        try:
            if _Version.model_validate_json(content).format_version > FORMAT_VERSION:
                raise ModelError(f"{self.folder}: made by a newer sonofetal. Upgrade sonofetal to use it.")
            self.description = Description.model_validate_json(content)
        except ValidationError:
            raise self._damaged(DESCRIPTION_FILE) from None
        self.weights = {name: self._read(f"{name}.onnx") for name in self.description.networks}
        """Each network's ONNX file."""
        for name, network in self.description.networks.items():
            if hashlib.sha256(self.weights[name]).hexdigest() != network.sha256:
                raise self._damaged(f"{name}.onnx")
        self.sha256 = hashlib.sha256(
            "".join(n.sha256 for n in self.description.networks.values()).encode()
        ).hexdigest()
        """Changes whenever any weight does."""
        self._sessions: dict[str, Any] = {}

    def run(self, network: str, view: np.ndarray) -> list[np.ndarray]:
        """The outputs for one view, on one thread."""
        if network not in self._sessions:
            self._sessions[network] = _open_session(self.weights[network])
        outputs = self._sessions[network].run(None, {"views": np.ascontiguousarray(view[None], np.float32)})
        return [output[0] for output in outputs]

    def _read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise ModelError(
                f"{self.folder}: cannot read {name} ({error.strerror}). "
                "Give a folder that `sonofetal train` finished."
            ) from None

    def _damaged(self, name: str) -> ModelError:
        return ModelError(f"{self.folder}: {name} is damaged or altered. Copy the model folder again.")


def open_model(model: Model | str | os.PathLike[str] | None, task: str, networks: tuple[str, ...]) -> Model:
    """The given model, or else the shipped one, checked to have the networks that a task needs."""
    opened = _shipped(task) if model is None else model if isinstance(model, Model) else Model(model)
    if opened.description.task != task or not set(networks) <= set(opened.description.networks):
        raise ModelError(
            f"{opened.folder}: not a {task} model. Give a folder made by `sonofetal train {task}`."
        )
    return opened


@cache
def _shipped(task: str) -> Model:
    return Model(_SHIPPED / task)


def _open_session(weights: bytes) -> Any:
    import onnxruntime

    # The package's environment variable comes too late if the caller imported ONNX Runtime first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Scans run side by side instead, which wastes less, and gives the same numbers on any core count.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
