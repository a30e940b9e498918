"""Reading ten million cells with `read_records`, against `pandas.read_csv` on the same file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import best_seconds, table
from difflms.files.tables import read_records

CELLS = 10_000_000


def times(count):
    return pa.array(np.datetime64("2020-01-01", "s") + 60 * np.arange(count))


def readings(count, rng):
    return pa.array(np.round(280 + 5 * rng.standard_normal(count), 2), mask=rng.random(count) < 0.01)


def wide(nodes, rng):
    rows = CELLS // (nodes + 1)
    return pa.table({"time": times(rows)} | {f"s{k}": readings(rows, rng) for k in range(nodes)})


def long(nodes, rng):
    when, who = np.divmod(np.arange(CELLS // 3), nodes)
    names = pa.array([f"s{k}" for k in range(nodes)])
    return pa.table({"time": times(when[-1] + 1).take(when), "node": names.take(who), "t": readings(len(who), rng)})


def european(text):
    """Semicolons, decimal commas and day-first dates."""
    head, _, body = text.replace(b",", b";").replace(b".", b",").partition(b"\n")
    return b"\n".join([head, *(b"%b.%b.%b%b" % (x[8:10], x[5:7], x[:4], x[10:]) for x in body.splitlines())])


def measure(name, make, nodes, path):
    stream = pa.BufferOutputStream()
    pyarrow.csv.write_csv(make(nodes, np.random.default_rng(0)), stream, pyarrow.csv.WriteOptions(quoting_style="none"))
    text, dialect = stream.getvalue().to_pybytes(), {"sep": ";", "decimal": ","} if "commas" in name else {}
    path.write_bytes(european(text) if dialect else text)
    theirs, ours = best_seconds(lambda: pd.read_csv(path, **dialect)), best_seconds(lambda: read_records(path))
    return name, f"{nodes:,}", f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"


def main():
    cases = [("wide", wide, 10), ("wide", wide, 100), ("wide", wide, 2000), ("long", long, 100)]
    cases.append(("wide, decimal commas and dd.mm.yyyy", wide, 20))
    with tempfile.TemporaryDirectory() as folder:
        table(
            ["Ten million cells", "Nodes", "pandas.read_csv (s)", "read_records (s)", "Times as fast"],
            (measure(*case, Path(folder) / "records.csv") for case in cases),
        )


if __name__ == "__main__":
    main()
