"""Train the placenta's networks, and run them with label fusion on scans that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from sonofetal.datasets.scan_ref import ScanRef
from sonofetal.errors import UsageError
from sonofetal.geometry.masks import softness
from sonofetal.metrics.overlap import overlap
from sonofetal.models.description import Design
from sonofetal.models.runtime import Model, Runner
from sonofetal.placenta import checks
from sonofetal.placenta.model import parts_of
from sonofetal.placenta.networks import predict
from sonofetal.placenta.settings import Preset, Settings
from sonofetal.placenta.stages import run_stages
from sonofetal.progress import Progress
from sonofetal.training.core import export, loop
from sonofetal.training.core.loss import structures_loss, total_loss
from sonofetal.training.core.model_folder import start_network, with_maps
from sonofetal.training.core.network import Net, UNet
from sonofetal.training.placenta.batches import make_batch
from sonofetal.training.placenta.data import NETWORKS, Example, survey
from sonofetal.training.placenta.second_tier import HeldOut

VOLUME_STEPS = 3000
MOST_STRUCTURES = 8
_PAPER_EPOCHS = 35
_LEARNING_RATES = {"volume": 3e-3, "slices": 2e-3}
_FINE_TUNING = 0.4
_FROM_EMPTY = 4.0
"""The factor on the rate for a network that starts empty: one of several structures, or in a short run."""
_SHORT_MINUTES, _SHORT_STEPS = 5, 600


@dataclass(frozen=True)
class Options:
    """The choices that training and cross-validation share."""

    preset: Preset = "default"
    networks: Sequence[str] = ()
    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    segment: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        loop.check_minutes(self.minutes)
        if self.preset not in ("default", "paper"):
            raise UsageError(f"`preset=` must be default or paper; got {self.preset}")
        if unknown := set(self.networks) - set(NETWORKS):
            raise UsageError(f"there is no network '{min(unknown)}'. Choose from {', '.join(NETWORKS)}.")
        if self.steps is not None and (self.steps < 1 or self.minutes):
            raise UsageError("give either `minutes=` or a positive number of `steps=`")

        if len(self.segments) > 1 and (self.preset == "paper" or set(self.networks) - {"volume"}):
            raise UsageError(
                "the paper's networks learn one structure. Give one `segment=`, or the default preset."
            )
        if len(self.segments) > MOST_STRUCTURES:
            raise UsageError(f"give `segment=` at most {MOST_STRUCTURES} times")

    @property
    def segments(self) -> tuple[str, ...]:
        if self.segment is None:
            return ()
        return tuple(map(str, [self.segment] if isinstance(self.segment, str | int) else self.segment))

    @property
    def is_short(self) -> bool:
        if self.minutes is not None:
            return self.minutes <= _SHORT_MINUTES
        return self.steps is not None and self.steps <= _SHORT_STEPS

    def record(self, base: Model | None) -> dict[str, object]:
        segment = list(self.segments) if len(self.segments) > 1 else next(iter(self.segments), None)
        return vars(self) | {
            "networks": list(self.networks),
            "segment": segment,
            "from": base.sha256 if base else None,
            # Checkpoints from before short runs had their own design cannot be resumed.
            "short": self.is_short and base is None,
        }


def plan(
    scans: Sequence[ScanRef], options: Options, base: Model | None, least_women: int, progress: Progress
) -> tuple[Settings, dict[str, Design]]:
    """Check the dataset, and choose the grid and the networks: those of `base`, or to suit the data."""
    if base and (options.networks or options.preset not in ("default", parts_of(base).settings.preset)):
        raise UsageError(
            "`start_from=` keeps that model's preset and networks. Leave out `preset=` and `networks=`."
        )
    found = survey(scans, options.segments, least_women, progress)
    if base:
        maps = len(found.segments)
        if maps > 1 and any(design.kind != "volume" for design in base.designs.values()):
            raise UsageError(f"{base.folder}: its networks learn one structure. Give one `segment=`.")
        known = parts_of(base).settings
        # The forests are fitted anew, so an older model's way of choosing atlases need not be kept.
        own = found.settings(known.preset).model_dump(include={"has_cone", "segments", "shortlist"})
        settings = known.model_copy(update=own)
        return settings, {
            name: design.model_copy(update={"maps": maps}) for name, design in base.designs.items()
        }
    names = options.networks or (("slices",) if options.preset == "paper" else ("volume",))
    return found.settings(options.preset), {name: found.design(name, options.is_short) for name in names}


def _first_network(name: str, design: Design, settings: Settings, base: Model | None, seed: int) -> Net:
    """A structure that is being fine-tuned starts from the output of its name."""
    network = start_network(name, design, base, seed)
    if base is None or parts_of(base).settings.segments == settings.segments:
        return network
    return with_maps(network, parts_of(base).settings.segments, design, settings.segments)


class FirstTier:
    def __init__(
        self, settings: Settings, designs: dict[str, Design], options: Options, base: Model | None
    ) -> None:
        self.settings = settings
        self.options = options
        self._rate = _FINE_TUNING if base else 1.0
        self.networks: dict[str, tuple[Net, loop.State]] = {
            name: (_first_network(name, design, settings, base, options.seed), loop.State())
            for name, design in designs.items()
        }
        self._exported: Runner | None = None
        self._rates = {name: _LEARNING_RATES[design.kind] for name, design in designs.items()}
        for name, (network, _) in self.networks.items():
            if base or not isinstance(network, UNet):
                continue
            if network.design.maps > 1:
                self._rates[name] *= _FROM_EMPTY
            elif options.is_short:
                network.start_empty()
                self._rates[name] *= _FROM_EMPTY

    def train(self, examples: Sequence[Example], stem: Path, share: float, progress: Progress) -> None:
        """Spend that share of the time or steps. A second call goes on from the first, more gently."""
        for name, (network, before) in self.networks.items():
            design, minutes = network.design, self.options.minutes
            usual = (
                VOLUME_STEPS
                if design.kind == "volume"
                else _PAPER_EPOCHS * len(examples) * 3 * design.shape[0] // 16
            )
            schedule = loop.Schedule(
                max(1, round(share * (self.options.steps or usual))),
                None if minutes is None else 60 * minutes * share / len(self.networks),
                self._rates[name] * self._rate,
                self.options.seed + before.step,
            )
            batches, checkpoint = (
                partial(make_batch, examples, design, self.settings.has_cone),
                f"{stem.name}-{name}.safetensors",
            )
            state = loop.fit(
                network,
                batches,
                total_loss if design.maps == 1 else structures_loss,
                schedule,
                stem.with_name(checkpoint),
                partial(progress, f"training the {name} network ({stem.name})"),
            )
            self.networks[name] = (
                network,
                loop.State(before.step + state.step, before.seconds + state.seconds, state.loss),
            )
        self._rate *= _FINE_TUNING
        self._exported = None

    def predict(
        self, targets: Sequence[Example], pool: Sequence[Example], most: int, progress: Progress
    ) -> list[HeldOut]:
        """Each target is left out of its own atlases, with every other scan of that woman."""
        results = []
        for target in targets:
            chosen = choose_atlases([other for other in pool if other.scan.woman != target.scan.woman], most)
            atlases = list(zip(*(example.atlases for example in chosen), strict=True))
            stages = run_stages(target.working.image, self._runner(), atlases, self.settings)
            results.append(HeldOut(target, stages))
            progress("held-out scans", len(results) / len(targets), "")
        return results

    def dice(self, examples: Sequence[Example], progress: Progress) -> dict[str, float]:
        """Of the networks alone with each case's label."""
        scores = {}
        for example in examples:
            maps = predict(self._runner(), example.working.image, self.settings.has_cone)
            found = np.mean(list(maps.values()), axis=0)[self.settings.main] > 0.5
            scores[example.scan.case] = overlap(found, example.atlases[self.settings.main].labels.array)[
                "dice"
            ]
            progress("comparing labels", len(scores) / len(examples), "")
        return scores

    def _runner(self) -> Runner:
        if self._exported is None:
            nets = {name: network for name, (network, _) in self.networks.items()}
            self._exported = Runner(
                {name: export.to_onnx(net) for name, net in nets.items()},
                {name: net.design for name, net in nets.items()},
            )
        return self._exported


def choose_atlases(examples: Sequence[Example], most: int) -> list[Example]:
    """One scan a woman; if that is too many, a spread from the smallest structure to the largest."""
    firsts = list({example.scan.woman: example for example in reversed(examples)}.values())
    firsts.sort(key=lambda example: float(example.shares[0].array.sum()) * example.shares[0].grid.voxel_ml)
    count = min(most, len(firsts))
    return [firsts[int(place)] for place in (np.arange(count) + 0.5) * len(firsts) / count]


def seen_ranges(
    examples: Sequence[Example], main: int, held_out: Sequence[HeldOut] = ()
) -> dict[str, tuple[float, float]]:
    """What `Settings.seen` records. Likeness to the atlases is known only for scans that were held out."""
    traits = [checks.traits(example.atlas.image, example.atlases[main].labels) for example in examples]
    values = {name: [one[name] for one in traits] for name in traits[0]}
    values["similarity"] = [stages.similarity for scan in held_out if (stages := scan.stages[main])]
    return {name: (round(min(seen), 4), round(max(seen), 4)) for name, seen in values.items() if seen}


def usual_softness(held_out: Sequence[HeldOut], main: int) -> float:
    """What `Settings.softness` records. It needs no label."""
    values = [softness(stages.network) for scan in held_out if (stages := scan.stages[main])]
    return round(float(np.median(values or 0.0)), 4)
