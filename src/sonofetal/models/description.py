"""The `model.json` of a model folder."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"


class Design(BaseModel):
    """A network's input and architecture."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["volume", "slices", "multitask", "resnet", "calipers"] = "volume"
    """A U-Net, the network of Oguz 2018, that of Namburete 2018, or a ResNet-18 with one of two tops."""
    shape: tuple[int, ...]
    voxel: PositiveFloat
    """The input's voxel, in brain sizes or, for other structures, in millimetres."""
    widths: tuple[int, ...]
    """Channels at each level of resolution."""
    segments: bool = True
    judges: bool = False
    skips: bool = True
    kernel: int = 3
    batch_norm: bool = True
    tasks: tuple[str, ...] = ()
    """A multi-task network's outputs, or the names of a U-Net's structures, in order."""
    maps: int = 1
    """How many maps a U-Net's decoder gives."""
    channels: int = 1
    """How many a U-Net's input has, along a last axis."""

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (*self.shape, self.channels) if self.channels > 1 else self.shape


class Network(BaseModel):
    """One trained network, stored as `<name>.onnx`."""

    design: Design
    sha256: str
    steps: int
    loss: float
    """The running mean of the training loss at the last step."""


class TrainingData(BaseModel):
    kind: Literal["simulated", "real", "mixed"]
    scans: int
    seed: int
    scans_seen: list[str] | None = None
    """The `voxel_digest` of each scan, which tells nothing else of it. Format 1 did not record them."""


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    sonofetal_version: str
    networks: dict[str, Network]
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each other file."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The task's own preprocessing and options."""
    training_data: list[TrainingData]
    """One entry for the first training, and one for each fine-tuning since."""
    scores: dict[str, float] = Field(default_factory=dict)
    """Each name starts with `real` or `simulated`."""

    @property
    def trained_on(self) -> list[str]:
        return sorted({data.kind for data in self.training_data})
