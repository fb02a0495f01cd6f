"""The methods paragraph: how this very study was measured and analysed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sonofetal import __version__
from sonofetal.study.result import Result
from sonofetal.summary.cohort import Cohort
from sonofetal.summary.section import Section
from sonofetal.summary.words import counted, listed

_SKULL = "HC, BPD and OFD were measured outer to outer, from an ellipse fitted to the skull"
_IN_3D = f"{_SKULL} on the trans-thalamic plane."
_HOW = {
    "brain": "Each fetal brain was extracted and aligned to a canonical frame, a task described earlier "
    f"[@namburete2018], by 3D convolutional networks. {_IN_3D}",
    "slices": "Each fetal brain was extracted and aligned to a canonical frame by a multi-task network on "
    f"2D slices [@namburete2018]. {_IN_3D}",
    "head": f"{_SKULL} that convolutional networks traced in each 2D image.",
    "placenta": "Each placenta was segmented by a convolutional network and joint label fusion [@wang2013], "
    "combined by a random forest [@oguz2018].",
    "fuse": "Each scan was segmented by registering atlases to it, and joint label fusion [@wang2013].",
    "label": "Each mask was made from strokes drawn on the scan.",
    "measure": "Sizes were measured from existing labels.",
}
_MODELS = {
    "model_sha256": "main",
    "head_model_sha256": "skull",
    "structure_model_sha256": "structures",
    "caliper_model_sha256": "calipers",
    "atlases_stamp": "atlases",
}
_READING = {
    "spacing_mm": "a given voxel size",
    "frame": "a chosen time point",
    "slice_step_mm": "a given distance between slices",
    "kretz_voxel_mm": "Kretz files converted to voxels of {} mm",
    "mirror": "Kretz files mirrored",
}
_HASH_LETTERS = 12


def methods_text(cohort: Cohort, sections: Sequence[Section]) -> str:
    """With each citation as `[@key]`."""
    results = [scan.result for scan in cohort.scans]
    predicted = [result for result in results if _settings(result)]
    versions = _varying([result.versions["sonofetal"] for result in results])
    sentences = [f"Scans were measured with sonofetal, version {versions}."]
    for result in predicted or results:
        sentences.append(_HOW["slices" if _settings(result).get("method") == "slices" else result.command])
    if models := [text for result in predicted if (text := _models(_settings(result)))]:
        sentences.append(f"The models, by the start of their SHA-256, were: {_varying(models)}.")
    options = Counter(option for result in results for option in _options(result))
    if options:
        used = listed([f"{option} ({counted(count, 'scan')})" for option, count in options.items()])
        sentences.append(f"The options were {used}.")
    sentences += [sentence for section in sections for sentence in section.methods]
    rows = [row for section in sections for table in section.tables if table.shown for row in table.rows]
    if any(name.endswith("_ci_low") for row in rows for name in row):
        sentences.append(
            "The 95% confidence intervals are from a jackknife that leaves out one woman at a time, and so "
            "allow for several scans of a woman."
        )
    sentences.append(f"The statistics were computed with sonofetal, version {__version__}.")
    return " ".join(dict.fromkeys(sentences))


def _settings(result: Result) -> Mapping[str, Any]:
    return result.provenance.prediction.settings if result.provenance.prediction else {}


def _varying(values: Sequence[str]) -> str:
    """With how many scans have each, if there are several."""
    counts = Counter(values)
    if len(counts) == 1:
        return values[0]
    return "; and ".join(f"{value} ({counted(count, 'scan')})" for value, count in counts.most_common())


def _models(settings: Mapping[str, Any]) -> str:
    parts = {
        name: f"{role} {settings[name][:_HASH_LETTERS]}" for name, role in _MODELS.items() if name in settings
    }
    if trained_on := settings.get("model_trained_on"):
        parts["model_sha256"] += f" (trained on {listed(trained_on)} data)"
    return ", ".join(parts.values())


def _options(result: Result) -> list[str]:
    """Those that bear on the numbers."""
    options = [_READING[name].format(value) for name, value in result.provenance.scan.reading.items()]
    settings = _settings(result)
    if settings.get("segment"):
        options.append(f"the segment '{settings['segment']}'")
    if fusion := settings.get("fusion"):
        options.append("fusion with " + ", ".join(f"{name} = {value}" for name, value in fusion.items()))
    return options
