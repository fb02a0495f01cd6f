"""The table of measures. The columns, the plots, the scores and the lapse of decisions follow it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from sonofetal import growth
from sonofetal.anatomy import STRUCTURE_NAMES
from sonofetal.brain.quality import scan_quality
from sonofetal.flags import Flag
from sonofetal.head import lengths
from sonofetal.labels import LabelMap, Segment
from sonofetal.study.findings import Measured
from sonofetal.study.kinds import BRAIN, CONVERTED, HEAD, LABELS, PLACENTA, Kind

MAX_Z = 5.0
_HEADS = (BRAIN, HEAD)
_SOLIDS = (PLACENTA, LABELS)


@dataclass(frozen=True)
class Measure:
    name: str
    """Its column, which ends in its unit."""
    label: str
    unit: str
    kinds: tuple[Kind, ...]
    digits: int | None = None
    read: Callable[[Measured], Any] | None = None
    """Gives None where there is no value. By default the value is the one reported under `name`."""
    chart: growth.Chart | None = None
    """Gives it a z-score and a centile."""
    is_size: bool = False
    """It is of the anatomy: it is plotted against age, and a change in it ends a decision."""
    is_certainty: bool = False
    """The report shows the scans where it is lowest first."""

    @property
    def heading(self) -> str:
        return f"{self.label}, {self.unit}" if self.unit else self.label

    @property
    def stem(self) -> str:
        """The name without its unit."""
        return self.name.rpartition("_")[0]

    def value(self, measured: Measured) -> Any:
        value = self.read(measured) if self.read else measured.reported.get(self.name)
        return value if value is None or self.digits is None else round(float(value), self.digits)


def _of_head(attribute: str) -> Callable[[Measured], float | None]:
    return lambda measured: None if measured.head is None else getattr(measured.head, attribute)


def _length(name: str) -> Measure:
    chart = growth.CHARTS.get(name)
    label = lengths.LABELS[name]
    return Measure(
        f"{name}_mm", label, "mm", _HEADS, 1, lambda one: one.lengths.mm(name), chart, is_size=True
    )


def _structure(value: int, name: str) -> Measure:
    column = f"{Segment(name, value).column}_ml"
    return Measure(
        column, name.capitalize(), "mL", (BRAIN,), 2, lambda one: one.structure_ml.get(value), is_size=True
    )


def _of_shape(
    name: str, label: str, unit: str, digits: int = 1, kinds: tuple[Kind, ...] = _SOLIDS
) -> Measure:
    def read(measured: Measured) -> float | None:
        return None if measured.shape is None else getattr(measured.shape, name)

    return Measure(name, label, unit, kinds, digits, read, is_size=bool(unit))


def _is_on_hc_plane(measured: Measured) -> bool:
    return measured.head is not None and measured.head.plane in lengths.HC_PLANES


def _volume_ml(measured: Measured) -> float | None:
    return None if measured.labels is None else measured.labels.volume.occupied_ml()


def _quality(measured: Measured) -> float | None:
    return None if measured.labels is None else scan_quality(measured.scan, measured.labels.mask())


def _age_by_hc(measured: Measured) -> float | None:
    return growth.age_from_hc(measured.head.hc_mm) if measured.head and _is_on_hc_plane(measured) else None


def _age(measured: Measured) -> float | None:
    return measured.given.get("age_weeks") or _age_by_hc(measured)


def _age_source(measured: Measured) -> str | None:
    if "age_weeks" in measured.given:
        return "given"
    return "HC" if _age_by_hc(measured) else None


def _quotient(measured: Measured) -> float | None:
    volume_ml = _volume_ml(measured)
    return volume_ml / measured.given["crl_mm"] if volume_ml and "crl_mm" in measured.given else None


MEASURES = (
    Measure("icv_ml", "ICV", "mL", (BRAIN,), 2, _volume_ml, is_size=True),
    Measure("hc_mm", "HC", "mm", _HEADS, 1, _of_head("hc_mm"), growth.CHARTS["hc"], is_size=True),
    Measure("bpd_mm", "BPD", "mm", _HEADS, 1, _of_head("bpd_mm"), growth.CHARTS["bpd"], is_size=True),
    Measure("ofd_mm", "OFD", "mm", _HEADS, 1, _of_head("ofd_mm"), growth.CHARTS["ofd"], is_size=True),
    Measure("plane", "Plane", "", (HEAD,), None, _of_head("plane")),
    *map(_length, lengths.LENGTHS),
    *starmap(_structure, STRUCTURE_NAMES.items()),
    Measure("placenta_ml", "Placenta", "mL", (PLACENTA,), 2, _volume_ml, is_size=True),
    Measure("placenta_low_ml", "Lowest estimate", "mL", (PLACENTA,), 2),
    Measure("placenta_high_ml", "Highest estimate", "mL", (PLACENTA,), 2),
    Measure("site", "Site", "", (PLACENTA,)),
    Measure("agreement", "Agreement", "", (PLACENTA,), 3, is_certainty=True),
    Measure("age_weeks", "Age", "weeks", (*_HEADS, PLACENTA), 2, _age),
    Measure("age_source", "Age from", "", _HEADS, None, _age_source),
    Measure("hc_age_weeks", "Age by HC", "", _HEADS, 2, _age_by_hc),
    Measure("placental_quotient", "Quotient", "mL/mm", (PLACENTA,), 3, _quotient),
    Measure("quality", "Quality", "", (BRAIN,), 3, _quality),
    Measure("confidence", "Confidence", "", _HEADS, 3, is_certainty=True),
    Measure("volume_ml", "Volume", "mL", (LABELS,), 3, _volume_ml, is_size=True),
    Measure("similarity", "Best atlas's likeness", "", _SOLIDS, 3),
    Measure("certainty", "Atlases' agreement", "", (LABELS,), 3, is_certainty=True),
    _of_shape("thickness_max_mm", "Greatest thickness", "mm"),
    _of_shape("thickness_mean_mm", "Mean thickness", "mm"),
    _of_shape("surface_cm2", "Surface", "cm²", 2),
    _of_shape("fetal_surface_cm2", "Fetal surface", "cm²", 2, (PLACENTA,)),
    _of_shape("maternal_surface_cm2", "Maternal surface", "cm²", 2, (PLACENTA,)),
    _of_shape("diameter_max_mm", "Longest diameter", "mm"),
    _of_shape("sphericity", "Sphericity", "", 3),
    Measure("vi_pct", "Vascularisation index", "%", _SOLIDS, 2),
    Measure("fi", "Flow index", "", _SOLIDS, 2),
    Measure("vfi", "Vascularisation-flow index", "", _SOLIDS, 2),
    Measure("doubt", "Doubt", "", (PLACENTA,), 3),
    Measure("label_next", "Label next", "", (PLACENTA,)),
    Measure("size", "Size", "", (CONVERTED,)),
    Measure("spacing_x_mm", "Spacing in x", "mm", (CONVERTED,), 6),
    Measure("spacing_y_mm", "Spacing in y", "mm", (CONVERTED,), 6),
    Measure("spacing_z_mm", "Spacing in z", "mm", (CONVERTED,), 6),
    Measure("spacing_source", "Spacing from", "", (CONVERTED,)),
)


def measures_of(kind: Kind) -> list[Measure]:
    """A kind's columns, in order. The z-scores and centiles come last but for the model's certainty."""
    own = [measure for measure in MEASURES if kind in measure.kinds]
    scores = [score for measure in own if measure.chart for score in _scores_of(measure)]
    if scores:
        return sorted(own + scores, key=lambda measure: measure.is_certainty)
    return own


def segment_measures(names: Mapping[int, str], kind: Kind = LABELS) -> dict[int, Measure]:
    """A volume for each of several segments, or for a single one that has a name; by label value."""
    measures: dict[int, Measure] = {}
    taken = {measure.name for measure in MEASURES if kind in measure.kinds}
    for value, name in names.items():
        segment = Segment(name, value)
        if not segment.is_named and len(names) == 1 and kind == LABELS:
            continue
        label = name
        column = f"{segment.column}_ml"
        if not segment.is_named or column in taken:
            label = f"Label {value}"
            column = f"label_{value}_ml"
        taken.add(column)
        measures[value] = Measure(column, label, "mL", (kind,), 3, is_size=True)
    return measures


def _segment_values(labels: LabelMap) -> dict[str, Any]:
    """The columns of `segment_measures`, and `label_ml` with the same by label value."""
    by_value = {segment.value: round(ml, 3) for segment, ml in labels.volumes_ml().items()}
    columns = {measure.name: by_value[value] for value, measure in segment_measures(labels.names).items()}
    return columns | {"label_ml": {str(value): ml for value, ml in by_value.items()}}


def structure_measures(names: Mapping[int, str], kind: Kind) -> dict[int, Measure]:
    """A volume for each named structure that has no column of its own in the table, by label value."""
    usual = STRUCTURE_NAMES.values() if kind == BRAIN else (kind.structure,)
    own = {value: name for value, name in names.items() if name not in usual}
    return segment_measures(own, kind) if own else {}


def _structure_values(measured: Measured, kind: Kind) -> dict[str, float | None]:
    measures = structure_measures(measured.structures.names, kind) if measured.structures else {}
    volumes = {measure.name: measured.structure_ml[value] for value, measure in measures.items()}
    return {name: None if ml is None else round(ml, 3) for name, ml in volumes.items()}


def measured_values(measured: Measured, kind: Kind) -> dict[str, Any]:
    """Those of all the kind's columns, and of its named segments and structures."""
    values = {measure.name: measure.value(measured) for measure in measures_of(kind)}
    if kind == LABELS and measured.labels:
        values |= _segment_values(measured.labels)
    return values | _structure_values(measured, kind)


def chart_flags(head_hc_mm: float, given: Mapping[str, float]) -> list[Flag]:
    if "age_weeks" not in given:
        return []
    z = growth.CHARTS["hc"].z_score(head_hc_mm, given["age_weeks"])
    if z is None:
        return [Flag("age_outside_chart")]
    if abs(z) <= MAX_Z:
        return []
    reason = f"the HC is {abs(z):.0f} SD from the median; check the age and the pixel or voxel size"
    return [Flag.review("far_from_chart", reason)]


def _scores_of(measure: Measure) -> Iterator[Measure]:
    """They need a given age: one taken from the HC would put every HC on the median."""

    def z_score(measured: Measured) -> float | None:
        assert measure.read and measure.chart
        size = measure.read(measured)
        if size is None or "age_weeks" not in measured.given:
            return None
        if measure.stem not in lengths.LENGTHS and not _is_on_hc_plane(measured):
            return None
        return measure.chart.z_score(size, measured.given["age_weeks"])

    def centile(measured: Measured) -> float | None:
        z = z_score(measured)
        return None if z is None else growth.centile(z)

    yield Measure(f"{measure.stem}_z", f"{measure.label} z", "", measure.kinds, 2, z_score)
    yield Measure(f"{measure.stem}_centile", f"{measure.label} centile", "", measure.kinds, 1, centile)
