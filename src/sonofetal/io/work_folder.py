"""An output folder while a command writes into it: the one home of locking, resuming and ownership."""

import errno
import hashlib
import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, SoftFileLock, Timeout

from sonofetal.errors import UsageError
from sonofetal.io.atomic import PARTIAL, replacing, write_json
from sonofetal.io.digests import sha256
from sonofetal.io.names import OWN_FOLDER

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)


class WorkFolder:
    """It replaces only files that it wrote itself and that nobody has changed since."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path}: is a file. Give a folder for the output.")
        self.path = path
        self.own = path.resolve() / OWN_FOLDER
        self._ledger = self.own / "written.json"

    @contextmanager
    def locked(self, part: str | None = None) -> Iterator["WorkFolder"]:
        """Keep other commands out of the folder, or out of one `part` of a job that several share."""
        self.own.mkdir(parents=True, exist_ok=True)
        lock = self._acquire(self.own / ("lock" if part is None else f"{part}.lock"))
        with lock:
            if part is None:
                for leftover in (*self.path.glob(f"{PARTIAL}*"), *self.own.glob(f"{PARTIAL}*")):
                    leftover.unlink()
            yield self

    def _acquire(self, path: Path) -> AcquireReturnProxy:
        """The system's lock; or, on a file system that has none, a file that stands for one."""
        marker = path.with_name(f"{path.name}-held")
        remedy = "Wait for it, or choose another folder."
        try:
            try:
                return FileLock(path, fallback_to_soft=False).acquire(timeout=1)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
            remedy = f"Wait for it; or, if it was killed on another machine, delete {marker}."
            return SoftFileLock(marker).acquire(timeout=1)
        except Timeout:
            raise UsageError(f"{self.path}: another command is writing here. {remedy}") from None

    def resumes(self, record: str, options: Mapping[str, object], defaults: Mapping[str, object]) -> bool:
        """Whether the file `record` says that work was begun here with these options.

        An option that the record lacks had its value in `defaults`, which may hold other names too.
        """
        path = self.path / record
        if not path.exists():
            return False
        try:
            begun = {name: defaults[name] for name in options if name in defaults} | json.loads(
                path.read_bytes()
            )
        except (ValueError, TypeError):
            return False
        return json.loads(json.dumps(begun)) == json.loads(json.dumps(options))

    def begin(self, record: str, options: Mapping[str, object]) -> None:
        write_json(self.path / record, options)

    def check_free(self, names: Iterable[str]) -> None:
        """Stop if writing these files would replace one of the user's."""
        written = self._written()
        for name in names:
            path = self.path / name
            if path.is_dir() or (path.exists() and sha256(path) not in written.get(name, ())):
                raise UsageError(
                    f"{path}: was edited or is not ours, and would be replaced. Rename it, and run again."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """As `replacing`, for a file that a later command may write again."""
        self.check_free([name])
        with replacing(self.path / name) as partial:
            yield partial
            self.vouch_for(name, [sha256(partial)])

    def write(self, name: str, content: bytes) -> None:
        path = self.path / name
        if path.is_file() and path.read_bytes() == content:
            self.vouch_for(name, [hashlib.sha256(content).hexdigest()])
            return
        with self.writing(name) as partial:
            partial.write_bytes(content)

    def vouch_for(self, name: str, digests: list[str]) -> None:
        """Record contents of a file as ours. The last few stay known, in case this write is stopped."""
        written = self._written()
        earlier = [digest for digest in written.get(name, ()) if digest not in digests]
        path = self.path / name
        present = [digest for digest in earlier if path.is_file() and digest == sha256(path)]
        write_json(self._ledger, written | {name: present + digests})

    def remove_others(self, kept: Collection[str], folders: Collection[str]) -> None:
        """Delete what we once wrote into these subfolders, unless it is `kept` or has been changed."""
        for name, digests in self._written().items():
            path = self.path / name
            is_stale = name not in kept and Path(name).parent.as_posix() in folders
            if is_stale and path.is_file() and sha256(path) in digests:
                path.unlink()

    def clear(self) -> None:
        """Empty a folder that holds only our own work in progress."""
        for path in self.path.iterdir():
            if path.is_file():
                path.unlink()
            elif path.name != OWN_FOLDER:
                shutil.rmtree(path)

    def _written(self) -> dict[str, list[str]]:
        return json.loads(self._ledger.read_bytes()) if self._ledger.exists() else {}
