"""The phases of one iteration at a single node, which hears its neighbours through the caller."""

from difflms.engine.adapt import Adaptation
from difflms.engine.channel import Channel
from difflms.engine.combine import Combination
from difflms.engine.network import recorded
from difflms.engine.recipe import Recipe
from difflms.engine.state import State
from difflms.lanes.control import when
from difflms.lanes.kernel import Kernel
from difflms.lanes.memory import Buffer
from difflms.lanes.values import Lanes

PHASES = {"begin": 0, "a1": 1, "adapt": 2, "a2": 3}


def node_kernel(recipe: Recipe) -> Kernel:
    """kernel(phase) for the tables of `Numbers.of_node`.

    Row 0 of an outbox, and of "u" and "d", is the node's own. The caller puts neighbours' messages in the other
    rows, and marks them in "heard".
    """
    return recorded(_phase, recipe, 1)


def _phase(phase: Lanes, _: Lanes, recipe: Recipe) -> None:
    state = State(recipe)
    with when(phase == PHASES["begin"]):
        if recipe.sleeps:
            Channel(state).wake(0)
        if recipe.a1:
            Combination(recipe.a1, state).emit_held(0)
    with when(phase == PHASES["adapt"]):
        adaptation = Adaptation(state)
        Buffer("prediction", 1, (), recipe.complex)[0].set(prediction := adaptation.predict(0, 0))
        adaptation.adapt(0, 0, prediction)
    for exchange in recipe.exchanges:
        with when(phase == PHASES[exchange.name]):
            Combination(exchange, state).combine(0)
