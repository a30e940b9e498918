"""Users' records: tables of readings, and arrays."""

from difflms.files.tables.arrays import read_arrays
from difflms.files.tables.records import read_records
from difflms.results.records import Records

__all__ = ["Records", "read_arrays", "read_records"]
