"""Numbers, lists and measures as they stand in a sentence."""

from collections.abc import Sequence

from sonofetal.study.measures import Measure


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, thing: str) -> str:
    several = "women" if thing == "woman" else f"{thing}s"
    return f"{count:,} {thing if count == 1 else several}"


def named(measure: Measure) -> str:
    """Such as "HC" or "cerebellum volume"."""
    if measure.label.isupper():
        return measure.label
    name = measure.label[:1].lower() + measure.label[1:]
    return f"{name} volume" if measure.unit == "mL" and name != "volume" else name


def axis_title(measure: Measure, remark: str = "", unit_ending: str = "") -> str:
    name = named(measure)
    return f"{name[:1].upper()}{name[1:]}{remark} ({measure.unit}{unit_ending})"


def signed(value: float, decimals: int) -> str:
    """With a minus sign, and none for a value that rounds to zero."""
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")
