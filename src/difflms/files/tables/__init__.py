"""Users' records: tables of readings, and arrays."""

from difflms.files.tables.arrays import read_arrays

__all__ = ["read_arrays"]
