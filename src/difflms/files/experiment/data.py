"""What an experiment with a [data] table asks for."""

from typing import Any

from difflms.errors import InputError
from difflms.files.experiment.algorithms import Designed
from difflms.files.experiment.loading import Experiment
from difflms.fitting.preparing import array_task
from difflms.fitting.task import Task
from difflms.parts.setup import blaming

VARIANCES = ("noise_var", "regressor_cov")


def load_task(experiment: Experiment) -> Task:
    """The data, network, features and algorithms of an experiment; the default algorithm if it names none."""
    from difflms.files.tables import read_arrays

    if (data := experiment.spec.data) is None:
        raise InputError(f"{experiment.name}: there is no [data] table; a file with [model] is for `difflms run`")
    algorithms = _algorithms(experiment)
    with experiment.blaming("data"):
        data.one_of("file", "tables", required=True)
        data.refuse_others("arrays, which are used as they are", "file", *VARIANCES)
        u, d = read_arrays(experiment.path(str(data.file)))
    network, known = experiment.network, {key: getattr(data, key) for key in VARIANCES} | {"links": experiment.links}
    with blaming(experiment.name):
        return array_task(network, u, d, algorithms, experiment.spec.seed, **known)


def _algorithms(experiment: Experiment) -> Any:
    if not experiment.spec.algorithms:
        return None
    for name, algorithm in experiment.algorithms.items():
        if isinstance(algorithm, Designed):
            raise InputError(
                f"{experiment.name}: algorithms.{name}: a design needs a [model]; "
                "run `difflms design` on one, and paste its step and weights here"
            )
    return experiment.algorithms
