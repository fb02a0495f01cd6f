"""Open a model folder, check it, and run its networks on ONNX Runtime."""

import hashlib
import os
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from sonofetal.errors import ModelError
from sonofetal.models.description import DESCRIPTION_FILE, FORMAT_VERSION, Description, Design, TrainingData

SHIPPED = Path(__file__).parent / "shipped"
QUICK_FILE = "{}.int8.onnx"
"""An 8-bit copy of a network, which is run in its place if the model has one."""


class _Version(BaseModel):
    format_version: int


class Runner:
    """Networks by name, each an ONNX file's content with its design."""

    def __init__(self, weights: dict[str, bytes], designs: dict[str, Design]) -> None:
        self.weights, self.designs = weights, designs
        self._runnable = dict(weights)
        self._sessions: dict[str, Any] = {}

    def run(self, network: str, view: np.ndarray) -> list[np.ndarray]:
        """The outputs for one view, on one thread."""
        if network not in self._sessions:
            self._sessions[network] = _open_session(self._runnable[network])
        outputs = self._sessions[network].run(None, {"views": np.ascontiguousarray(view[None], np.float32)})
        return [output[0] for output in outputs]


class Model(Runner):
    """A model folder whose files match their hashes. Load it once and pass it to any number of calls."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        content = self._read(DESCRIPTION_FILE)
        try:
            if _Version.model_validate_json(content).format_version > FORMAT_VERSION:
                raise ModelError(f"{self.folder}: made by a newer sonofetal. Upgrade sonofetal to use it.")
            self.description = Description.model_validate_json(content)
        except ValidationError:
            raise self.damaged(DESCRIPTION_FILE) from None
        networks = self.description.networks
        weights = {name: self._checked(f"{name}.onnx", network.sha256) for name, network in networks.items()}
        super().__init__(weights, {name: network.design for name, network in networks.items()})
        copies = {QUICK_FILE.format(name): name for name in networks}
        for name, digest in self.description.files.items():
            checked = self._checked(name, digest)
            if name in copies:
                self._runnable[copies[name]] = checked
        self.sha256 = hashlib.sha256(content).hexdigest()
        """Of `model.json`, which holds the hash of every other file."""

    def __repr__(self) -> str:
        return f"Model({str(self.folder)!r})"

    @cached_property
    def training_data(self) -> list[TrainingData]:
        """As described; but a shipped model is known to have seen no user's scan."""
        described = self.description.training_data
        shipped = [
            Description.model_validate_json(path.read_bytes())
            for path in SHIPPED.glob(f"*/{DESCRIPTION_FILE}")
        ]
        if all(one.networks != self.description.networks for one in shipped):
            return described
        return [data.model_copy(update={"scans_seen": []}) for data in described]

    @cached_property
    def _scans_seen(self) -> frozenset[str]:
        return frozenset(digest for data in self.training_data for digest in data.scans_seen or ())

    def has_seen(self, voxel_digest: str) -> bool | None:
        """Whether it was trained on that scan; None if the model does not record all of its scans."""
        if voxel_digest in self._scans_seen:
            return True
        return None if any(data.scans_seen is None for data in self.training_data) else False

    def _checked(self, name: str, digest: str) -> bytes:
        content = self._read(name)
        if hashlib.sha256(content).hexdigest() != digest:
            raise self.damaged(name)
        return content

    def _read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise ModelError(
                f"{self.folder}: cannot read {name} ({error.strerror}). "
                "Give a folder that `sonofetal train` finished."
            ) from None

    def damaged(self, name: str) -> ModelError:
        return ModelError(f"{self.folder}: {name} is damaged or altered. Copy the model folder again.")


def open_model(model: Model | str | os.PathLike[str], task: str) -> Model:
    """A folder is read once a process, for as long as its files do not change."""
    if not isinstance(model, Model):
        folder = Path(model).resolve()
        files = sorted(folder.rglob("*.*")) if (folder / DESCRIPTION_FILE).exists() else []
        model = _opened(folder, tuple((path.stat().st_size, path.stat().st_mtime_ns) for path in files))
    if model.description.task != task:
        raise ModelError(
            f"{model.folder}: not a {task} model but a {model.description.task} one. "
            "Give a folder trained for this command and `method=`."
        )
    return model


@lru_cache(maxsize=4)
def _opened(folder: Path, stamps: tuple[tuple[int, int], ...]) -> Model:
    return Model(folder)


def _open_session(weights: bytes) -> Any:
    import onnxruntime

    # The package's environment variable comes too late if the caller imported ONNX Runtime first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Scans run side by side instead, which wastes less, and gives the same numbers on any core count.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
