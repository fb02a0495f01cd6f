"""3D obstetric ultrasound, from the scanner's files to a checked table. Research software."""

import os

import lazy_loader

__version__ = "0.9.0"

# ONNX Runtime reads this when it is imported, and otherwise starts its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The names in `__init__.pyi` load on first use, so that `--help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
