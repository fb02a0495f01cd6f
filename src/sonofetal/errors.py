"""The errors that sonofetal raises on purpose. Each message gives the cause and the remedy."""


class SonofetalError(Exception):
    """Base of every error that a user can put right."""


class ScanError(SonofetalError):
    """One scan or label cannot be read or measured. A run records it as `refused` and goes on."""

    def __init__(self, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        """What the file turned out to be, where that is the reason."""


class UsageError(SonofetalError):
    """The call itself is wrong: an option, a manifest, a dataset or an output folder."""


class ModelError(SonofetalError):
    """A model folder is missing, damaged or of the wrong kind."""


class GeometryError(SonofetalError, ValueError):
    """A shape, affine or transform breaks a rule of `Grid` or `Volume`."""
