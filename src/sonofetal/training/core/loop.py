"""One training loop for every network: seeded by step, resumable, and bounded by steps or by time."""

import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import loky
import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from sonofetal.errors import UsageError
from sonofetal.io.atomic import write_bytes
from sonofetal.training.core.muon import Muon

Batch = dict[str, np.ndarray]
_CHECKPOINT_SECONDS = 60
_MOST_BATCH_WORKERS = 8
_PAPER_EPOCHS = 36


def stack(samples: list[Batch]) -> Batch:
    return {
        name: np.ascontiguousarray([sample[name] for sample in samples], np.float32) for name in samples[0]
    }


@dataclass(frozen=True)
class Schedule:
    """Training ends after `seconds` if they are given, and otherwise after `steps`."""

    steps: int
    seconds: float | None
    learning_rate: float
    seed: int
    rmsprop: bool = False
    """Namburete 2018: RMSprop, with the rate divided by ten after every 10 of 36 epochs."""

    def rate(self, step: int, share: float) -> float:
        if self.rmsprop:
            return self.learning_rate / 10 ** int(share * _PAPER_EPOCHS / 10)
        return self.learning_rate * min((step + 1) / 50, 1, 1.25 * (1 - share) + 0.005)


@dataclass
class State:
    step: int = 0
    seconds: float = 0.0
    loss: float = 0.0

    def share_of(self, schedule: Schedule) -> float:
        return min(
            1.0, self.step / schedule.steps if schedule.seconds is None else self.seconds / schedule.seconds
        )


def check_minutes(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < float("inf"):
        raise UsageError(f"`minutes=` must be a positive number; got {minutes}")


def fit(
    network: nn.Module,
    make_batch: Callable[[np.random.Generator], Batch],
    loss_of: Callable[[tuple[Tensor, ...], dict[str, Tensor]], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    progress: Callable[[float, str], None],
) -> State:
    """Train in place, going on from `checkpoint` if it exists.

    `progress` gets the share done and a remark.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device).train()
    optimiser = _Optimiser(network, schedule.rmsprop)
    state = restore(checkpoint, network, optimiser) if checkpoint.exists() else State()
    half = _has_bfloat16(device)
    gpus = [device] if device.type == "cuda" else []
    with batches_from(make_batch, schedule.seed, state.step, _batch_workers() if gpus else 0) as batches:
        saved = tick = time.monotonic()
        while (share := state.share_of(schedule)) < 1:
            batch = {name: array.to(device) for name, array in next(batches).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=half), torch.random.fork_rng(gpus):
                torch.manual_seed((schedule.seed << 32) % 2**63 + state.step)  # For dropout.
                outputs = network(batch["view"])
            loss = loss_of(outputs, batch)
            loss.backward()
            optimiser.step(schedule.rate(state.step, share))
            now = time.monotonic()
            state.step, state.seconds, tick = state.step + 1, state.seconds + now - tick, now
            state.loss += (loss.item() - state.loss) / min(state.step, 100)
            progress(state.share_of(schedule), f"step {state.step}, loss {state.loss:.3f}")
            if now - saved > _CHECKPOINT_SECONDS or state.share_of(schedule) >= 1:
                _store(checkpoint, network, optimiser, state)
                saved = now
    return state


def batches_from(
    make_batch: Callable[[np.random.Generator], Batch], seed: int, step: int, workers: int
) -> closing[Generator[dict[str, Tensor], None, None]]:
    """The batches from `step` on, made ahead by that many processes, which end with the `with` block."""
    # In a fold's worker the default way to start a process is loky's, which PyTorch cannot use.
    start = "fork" if sys.platform == "linux" else "spawn"
    loader = DataLoader(
        _Batches(make_batch, seed),
        batch_size=None,
        sampler=range(step, 2**31),
        num_workers=workers,
        multiprocessing_context=start if workers else None,
    )
    return closing(batch for batch in loader)


def _batch_workers() -> int:
    """A GPU waits for its batches, so all our cores make them. Folds side by side have a share each."""
    return min(torch.get_num_threads() + 1, loky.cpu_count(), _MOST_BATCH_WORKERS)


def sample_views(make_batch: Callable[[np.random.Generator], Batch], seed: int) -> np.ndarray:
    """The views of training's first few batches."""
    return np.concatenate([_Batches(make_batch, seed)[step]["view"] for step in range(3)])


def restore(checkpoint: Path, network: nn.Module, optimiser: "_Optimiser | None" = None) -> State:
    """Load a checkpoint into a network, and into its optimiser if training goes on."""
    tensors = load_file(checkpoint)
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for number, part in enumerate(optimiser.parts if optimiser else ()):
        moments: dict[int, dict[str, Tensor]] = {}
        for name, tensor in tensors.items():
            if name.startswith(f"optimiser{number}/"):
                _, index, key = name.split("/")
                moments.setdefault(int(index), {})[key] = tensor
        part.load_state_dict(part.state_dict() | {"state": moments})
    step, seconds, loss = tensors["state"].tolist()
    return State(int(step), seconds, loss)


def _store(checkpoint: Path, network: nn.Module, optimiser: "_Optimiser", state: State) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, part in enumerate(optimiser.parts):
        for index, moments in part.state_dict()["state"].items():
            tensors |= {f"optimiser{number}/{index}/{key}": tensor for key, tensor in moments.items()}
    tensors["state"] = torch.tensor([state.step, state.seconds, state.loss], dtype=torch.float64)
    write_bytes(checkpoint, save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def _has_bfloat16(device: torch.device) -> bool:
    """Where bfloat16 is emulated it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


class _Batches(Dataset):
    def __init__(self, make_batch: Callable[[np.random.Generator], Batch], seed: int) -> None:
        self.make_batch, self.seed = make_batch, seed

    def __getitem__(self, step: int) -> Batch:
        return self.make_batch(np.random.default_rng([self.seed, step]))


class _Optimiser:
    """Muon for the hidden layers' weights, which needs fewer samples than Adam, and AdamW for the rest."""

    def __init__(self, network: nn.Module, rmsprop: bool) -> None:
        self.network = network
        learned = [p for p in network.parameters() if p.requires_grad]
        self.hidden = [p for p in learned if p.ndim > 1 and len(p) >= 16 and not rmsprop]
        # Muon takes matrices only, so it is given views that share the kernels' memory.
        self.matrices = [p.data.movedim(1, -1).view(len(p), -1) for p in self.hidden]
        others = [p for p in learned if not any(p is q for q in self.hidden)]
        self.parts: list[torch.optim.Optimizer] = []
        if self.hidden:
            precision = torch.bfloat16 if _has_bfloat16(self.hidden[0].device) else torch.float32
            self.parts.append(Muon(self.matrices, precision))
        self.parts.append(
            torch.optim.RMSprop(others, alpha=0.9)
            if rmsprop
            else torch.optim.AdamW(others, weight_decay=0.0, betas=(0.9, 0.98))
        )

    def step(self, learning_rate: float) -> None:
        nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        for weight, matrix in zip(self.hidden, self.matrices, strict=True):
            assert weight.grad is not None
            matrix.grad = weight.grad.movedim(1, -1).reshape(matrix.shape)
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()
        self.network.zero_grad()
