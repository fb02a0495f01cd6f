"""ITK cannot open every path: on Windows not one with letters outside the system's code page."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def path_for_itk(path: Path) -> Iterator[str]:
    """The file's own path if that is ASCII, and otherwise that of a passing copy."""
    if str(path.absolute()).isascii():
        yield str(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(
            path, str(Path(folder, "copy" + path.suffix.encode("ascii", "ignore").decode()))
        )
