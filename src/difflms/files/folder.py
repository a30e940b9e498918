"""The folder that `--out` names. It holds one result, and never loses a different one."""

import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from difflms import __version__
from difflms.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "difflms.json"


def require_known_format(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path}: is not a result of difflms, as it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, and difflms {__version__} reads up to {FORMAT_VERSION}; "
            "upgrade difflms"
        )


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only once it is whole."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        scratch.touch()
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None
    finally:
        if os.path.exists(scratch):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


class OutputFolder:
    """Make one before the work: it refuses a folder that is not writable, or in which something would be lost.

    kind: the command, such as "run". digest: a hash of all that decides the result.
    names: the files that will be written, none of which may be there unless an equal result left it.
    trials: a result may replace an equal one of as many trials or fewer, since it contains them.
    """

    def __init__(self, path: Path, kind: str, digest: str, names: Iterable[str], trials: int = 0) -> None:
        self.path, self._names = path, list(names)
        self._manifest = {
            "format_version": FORMAT_VERSION,
            "difflms_version": __version__,
            "kind": kind,
            "digest": digest,
            "trials": trials,
        }
        try:
            self._check()
            nearest = next(folder for folder in (path, *path.absolute().parents) if os.path.lexists(folder))
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(f"cannot write to {path}: {error.strerror}") from None

    def claim(self) -> Path:
        """Make the folder and mark it as this result's. Call it just before the first write."""
        try:
            self._check()  # another process may have taken the folder during the work
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        write_text(self.path / MANIFEST, json.dumps(self._manifest, indent=2) + "\n")
        return self.path

    def _check(self) -> None:
        if (conflict := self._conflict()) is not None:
            raise InputError(f"{self.path} already holds {conflict}; name another folder, or remove this one first")

    def _conflict(self) -> str | None:
        if not (self.path / MANIFEST).exists():
            return next((name for name in self._names if os.path.lexists(self.path / name)), None)
        try:
            old, new = dict(json.loads((self.path / MANIFEST).read_bytes())), self._manifest
        except (ValueError, TypeError):
            return f"a damaged {MANIFEST}"
        require_known_format(old.get("format_version"), self.path / MANIFEST)
        if old.get("kind") != new["kind"]:
            return f"a result of `difflms {old.get('kind')}`"
        if old.get("digest") != new["digest"]:
            return "the result of a different experiment"
        if old.get("difflms_version") != __version__:
            return f"a result of difflms {old.get('difflms_version')}"
        if old.get("trials", 0) > new["trials"]:
            return f"this experiment with more trials, {old['trials']:,}"
        return None
