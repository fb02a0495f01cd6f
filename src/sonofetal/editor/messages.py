"""What the page may ask for. Points are in the scan's RAS millimetres."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sonofetal.study.kinds import Part
from sonofetal.study.result import Decision

_Number = Annotated[float, Field(gt=-1e6, lt=1e6)]
Vector = tuple[_Number, _Number, _Number]
Ends = tuple[Vector, Vector]


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class About(_Message):
    case: str
    revision: str
    """Of the result that the page shows. A request about any other is refused."""


class Verdict(About):
    """Each pair is what the page showed, and what it is to be. A pair that is left out stays as it is."""

    decision: tuple[Decision, Decision] | None = None
    note: tuple[str, Annotated[str, Field(max_length=2000)]] | None = None


class Verdicts(_Message):
    verdicts: list[Verdict]


class Plane(_Message):
    """Through `origin`, with two unit vectors along the picture's axes."""

    origin: Vector
    right: Vector
    down: Vector


class Cut(About):
    plane: Plane
    corners: Ends | None = None
    """Two opposite ones of the part that is in sight."""
    pixel_mm: Annotated[float, Field(ge=0, lt=1e6)] = 0
    """The screen's. The slice need be no finer."""
    is_outlined: bool = True
    drawing: str = ""
    """The name of a drawing, to show in place of the saved labels."""


class Mark(_Message):
    """One movement of the pen."""

    plane: Plane
    points: Annotated[list[Vector], Field(min_length=1, max_length=5000)]
    radius_mm: Annotated[float, Field(ge=0, le=100)]
    is_inside: bool


class Draw(_Message):
    action: Literal["stroke", "paint"]
    part: Literal["mask", "structures"]
    value: int
    marks: Annotated[list[Mark], Field(min_length=1, max_length=200)]
    earlier: Annotated[list[Mark], Field(max_length=200)] = []
    """Strokes that are to hold on, as far as the labels still obey them."""


class Keep(_Message):
    action: Literal["keep"]
    drawing: str


class Turn(_Message):
    action: Literal["turn"]
    right: Vector
    front: Vector
    """The brain's x and y axes."""


class MovePlane(_Message):
    action: Literal["plane"]
    name: str
    plane: Plane


class PlaceSkull(_Message):
    action: Literal["skull"]
    ends: tuple[Ends, Ends]
    """Of the BPD and the OFD."""


class PlaceLength(_Message):
    action: Literal["length"]
    name: Literal["tcd", "cisterna_magna", "atrium", "cavum"]
    ends: Ends | None


class NamePlane(_Message):
    action: Literal["name"]
    name: str


class Revert(_Message):
    action: Literal["revert"]
    parts: list[Part]


class Restore(_Message):
    action: Literal["restore"]
    revision: str


Edit = Keep | Turn | MovePlane | PlaceSkull | PlaceLength | NamePlane | Revert


class Change(About):
    edit: Annotated[Edit | Restore, Field(discriminator="action")]


class Preview(About):
    drawing: str = ""
    """The one to draw over, in place of the saved labels."""
    edit: Draw
