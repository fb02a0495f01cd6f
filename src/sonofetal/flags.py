"""What the results of all pipelines share."""


class Doubted:
    """A result with its reasons, if any, for a person to look before using it."""

    doubts: tuple[str, ...]

    @property
    def status(self) -> str:
        return "review" if self.doubts else "ok"

    @property
    def reason(self) -> str:
        return "; ".join(self.doubts)
