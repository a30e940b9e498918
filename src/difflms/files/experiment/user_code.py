"""Finds the user's own functions, which an experiment file names as "file.py:name"."""

import hashlib
import linecache
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from difflms.errors import InputError, location, unknown

REFERENCE = re.compile(r"\s*(?P<file>.+\.py):(?P<name>\w+)\s*", re.IGNORECASE)


def reference(value: Any) -> re.Match[str] | None:
    return REFERENCE.fullmatch(value) if isinstance(value, str) else None


def user_part(value: Any, folder: Path) -> Any:
    """What "file.py:name" stands for. Any other value stands for itself."""
    if not (found := reference(value)):
        if isinstance(value, str) and value.lower().endswith(".py"):
            raise InputError(f'say which function of the file is meant, as in "{value}:name"')
        return value
    names = vars(_module(folder / Path(found["file"]).expanduser()))
    if not callable(names.get(found["name"])):
        raise unknown(f"function in {found['file']}", found["name"], (k for k, v in names.items() if callable(v)))
    return names[found["name"]]


def _module(path: Path) -> ModuleType:
    """Runs each version of a file once. The import system is passed by, as its cache misses a quick edit."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    filename = str(path.resolve())
    name = "difflms_user_" + hashlib.sha256(filename.encode() + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = filename
        linecache.checkcache(filename)
        try:
            exec(compile(source, filename, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise InputError(f"{location(error) or path}: {type(error).__name__}: {error}") from error
    return sys.modules[name]
