"""Hashes that tell whether two jobs' tallies may be added."""

import hashlib

import numpy as np

from difflms import __version__
from difflms.simulation.job import Job
from difflms.simulation.supplied import supplied_arrays, supply


def code_fingerprint(job: Job) -> str:
    """Covers the recorded code, and so all that a user's part calls, and the layout of blocks and tallies."""
    stages = [(stage.kernel.source, stage.layout.measured) for stage in job.stages()]
    digest = hashlib.sha256(repr((__version__, job.block_trials, [layout for _, layout in stages])).encode())
    for source, _ in stages:
        digest.update(source.encode())
    return digest.hexdigest()


def fingerprint(job: Job) -> str:
    """Also covers the numbers that the code reads, and the first trial of a user's source."""
    arrays = [table for stage in job.stages() for _, table in sorted(stage.tables.items())]
    if job.scenario.model.source:
        supply(samples := supplied_arrays(job.scenario, job.iterations, 1), job.scenario, job.seed, range(1))
        arrays += samples.values()
    digest = hashlib.sha256(code_fingerprint(job).encode())
    with np.errstate(over="ignore"):
        for array in arrays:
            # In single precision, since another processor's library may differ in a last bit.
            rounded = array.astype({"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype))
            digest.update(rounded.tobytes())
    return digest.hexdigest()
