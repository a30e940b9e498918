"""The numbers that parts compute with, and the functions on them.

A part is a plain Python function. It is run once, on values that record what is done to them, and the record is
compiled so that each value holds one number per trial in a vector register.
"""

from difflms.lanes.algebra import diag, dot, largest, norm, norm2, outer, smallest, solve, total, vdot
from difflms.lanes.elementary import exp, log, power
from difflms.lanes.functions import (
    abs2,
    absolute,
    arctan,
    ceil,
    clip,
    conj,
    cos,
    floor,
    isnan,
    maximum,
    minimum,
    rint,
    sign,
    sin,
    sqrt,
    tanh,
    where,
)

__all__ = [
    "abs2",
    "absolute",
    "arctan",
    "ceil",
    "clip",
    "conj",
    "cos",
    "diag",
    "dot",
    "exp",
    "floor",
    "isnan",
    "largest",
    "log",
    "maximum",
    "minimum",
    "norm",
    "norm2",
    "outer",
    "power",
    "rint",
    "sign",
    "sin",
    "smallest",
    "solve",
    "sqrt",
    "tanh",
    "total",
    "vdot",
    "where",
]
