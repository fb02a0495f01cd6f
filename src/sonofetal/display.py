"""How results show at a prompt and in a notebook."""

from base64 import b64encode
from html import escape


def brief(thing: object, *names: str) -> str:
    """A repr of one line, with those of these attributes that have a value."""
    values = {name: getattr(thing, name, None) for name in names}
    facts = [f"{name}={_short(value)}" for name, value in values.items() if value not in (None, "", (), [])]
    return f"<{' '.join([type(thing).__name__, *facts])}>"


def _short(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else repr(value)


class Pictured:
    """Gives a result its picture in a notebook."""

    def _repr_png_(self) -> bytes | None:
        from sonofetal.report.notebook import picture_of

        return picture_of(self)

    def _repr_html_(self) -> str:
        png = self._repr_png_()
        text = f"<pre>{escape(repr(self))}</pre>"
        if png is None:
            return text
        address = f"data:image/png;base64,{b64encode(png).decode()}"
        return f'{text}<img alt="The scan and its outline" src="{address}">'
