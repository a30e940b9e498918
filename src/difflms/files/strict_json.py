"""JSON that any parser takes."""

from typing import Any

from pydantic_core import to_json


def strict_json(value: Any, indent: int | None = None) -> str:
    """`value` may hold NumPy arrays and scalars. NaN and infinities become null, and complex numbers "1+2j"."""
    return to_json(value, indent=indent, ensure_ascii=True, inf_nan_mode="null", fallback=lambda x: x.tolist()).decode()
