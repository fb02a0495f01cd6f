"""Facts about a scan or a result that travel into its row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Flag:
    code: str
    """Its name in the `flags` column."""
    reason: str = ""
    """What a person should check."""
    needs_review: bool = False

    @classmethod
    def review(cls, code: str, reason: str) -> "Flag":
        """A flag that asks a person to look before the result is used."""
        return cls(code, reason, needs_review=True)


def not_seen(name: str) -> Flag:
    return Flag(f"{name}_not_seen")


def without(flags: Iterable[Flag], *codes: str) -> tuple[Flag, ...]:
    return tuple(flag for flag in flags if flag.code not in codes)


class Flagged:
    """Gives a class that has `raised_flags` the plain strings that users see."""

    raised_flags: tuple[Flag, ...]

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(flag.code for flag in self.raised_flags)

    @property
    def doubts(self) -> tuple[str, ...]:
        """The reasons of the flags that need review."""
        return tuple(flag.reason for flag in self.raised_flags if flag.needs_review)

    @property
    def status(self) -> Literal["ok", "review"]:
        return "review" if self.doubts else "ok"

    @property
    def reason(self) -> str:
        return "; ".join(self.doubts)
