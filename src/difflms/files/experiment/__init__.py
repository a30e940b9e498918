"""The experiment file."""

from difflms.files.experiment.algorithms import Designed, weights_entry
from difflms.files.experiment.loading import Experiment, load_experiment

__all__ = ["Designed", "Experiment", "load_experiment", "weights_entry"]
