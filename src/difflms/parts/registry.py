"""The built-in parts, by the names that users type."""

from collections.abc import Callable
from typing import Any

from difflms.parts import fixed, laws
from difflms.parts.adaptive import adaptive
from difflms.parts.guarded import guarded_rls
from difflms.parts.interface import Combiner, Law
from difflms.parts.rls import rls
from difflms.parts.self_tuning import self_tuning
from difflms.parts.takahashi import takahashi

FIXED_RULES: dict[str, Callable[..., Any]] = {
    "uniform": fixed.uniform,
    "metropolis": fixed.metropolis,
    "max-degree": fixed.max_degree,
    "laplacian": fixed.laplacian,
    "relative-degree": fixed.relative_degree,
    "relative-degree-variance": fixed.relative_degree_variance,
    "relative-variance": fixed.relative_variance,
    "hastings": fixed.hastings,
}
COMBINERS: dict[str, Combiner] = {rule.name: rule for rule in (adaptive, takahashi, self_tuning)}
LAWS: dict[str, Law] = {
    law.name: law for law in (laws.lms, laws.nlms, rls, guarded_rls, laws.sign_error, laws.huber, laws.bias_compensated)
}
