"""The hand-written NumPy and Numba scripts that difflms is measured against, which are kept beside the checkout."""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path

from benchmarks.timing import ROOT


@cache
def scripts():
    """The module with `read_case`, `measure`, `with_numpy` and `with_numba`."""
    path = Path(os.environ.get("DIFFLMS_BASELINES", ROOT.parent / "shared" / "bench" / "baselines.py"))
    if not path.exists():
        sys.exit(f"the baselines are not at {path}; set DIFFLMS_BASELINES to their file")
    spec = importlib.util.spec_from_file_location("baselines", path)
    module = sys.modules["baselines"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def best_rate(case, adaptive, trials, threads, seconds=0.5):
    """Node-updates a second of the faster script, on a case from `scripts().read_case`."""
    module = scripts()
    methods = (module.with_numpy, module.with_numba)
    return max(module.measure(method, case, adaptive, trials, threads, seconds)["rate"] for method in methods)
