"""What each strategy, rule, law and link effect costs, and how users' own parts compare with built-in ones."""

import re
from dataclasses import replace

import difflms as dl
from benchmarks.simulation import our_rate, random_case, scenario_of
from benchmarks.timing import ROOT, table

SHAPES = [(2, True), (10, False), (64, False), (512, False)]
ALGORITHMS = {
    "ATC, any fixed rule": lambda step: dl.ATC(step),
    "CTA": lambda step: dl.CTA(step),
    "general, with shared data": lambda step: dl.General(step, "uniform", "uniform", "uniform"),
    "alone": dl.Alone,
    "consensus": dl.Consensus,
    "centralized": dl.Centralized,
    **{rule: lambda step, rule=rule: dl.ATC(step, rule) for rule in ("adaptive", "takahashi", "self-tuning")},
    **{law: lambda step, law=law: dl.ATC(step, adaptation=law) for law in ("nlms", "sign-error", "huber", "rls")},
    "bias-compensated": lambda step: dl.ATC(step, c="uniform", adaptation="bias-compensated"),
}
LINKS = {
    "link noise": {"intermediate_var": 1e-5},
    "lost messages": {"drop_probability": 0.1},
    "sleeping nodes": {"sleep_probability": 0.1},
    "quantiser by step": {"quantizer_step": 0.01},
    "quantiser by bits, no dither": {"quantizer_bits": 8, "dither": False},
    "differential coding": {"quantizer_bits": 4, "differential": True},
}
MODELS = {
    "drift": {"drift_var": 1e-6},
    "impulses": {"impulse_probability": 0.01, "impulse_var": 1.0},
    "delay line": {"delay_line": 0.5},
}


def nanoseconds(scenario, algorithm):
    """Per node-update, over about a twentieth of a second."""
    iterations = max(2, int(0.05 * our_rate(scenario, algorithm, 4, 48, repeats=1) / (48 * scenario.nodes)))
    return 1e9 / our_rate(scenario, algorithm, iterations, 48, repeats=3)


def feature_rows(scenarios):
    def row(name, change, algorithm=dl.ATC):
        wanted = [s for s in scenarios if name != "rls" or s.size <= 64]
        costs = [f"{nanoseconds(change(s), algorithm(0.1 / s.size)):,.0f}" for s in wanted]
        return name, *costs, *[""] * (len(scenarios) - len(wanted))

    for name, algorithm in ALGORITHMS.items():
        yield row(name, lambda s: s, algorithm)
    for name, links in LINKS.items():
        yield row(name, lambda s, links=links: replace(s, links=dl.Links(**links)))
    for name, model in MODELS.items():
        yield row(name, lambda s, model=model: replace(s, model=replace(s.model, **model)))


def own_part_rows(scenarios):
    parts = {"__name__": "mine"}
    exec(re.search(r"# file: mine.py\n(.*?)```", (ROOT / "docs" / "extending.md").read_text(), re.DOTALL)[1], parts)
    pairs = {
        "variable step, against lms": ({"adaptation": parts["variable_step"]}, {}),
        "sharp, against adaptive": ({"weights": parts["sharp"]}, {"weights": "adaptive"}),
    }
    for name, pair in pairs.items():
        shares = []
        for scenario in scenarios:
            iterations = 16_000 // scenario.size
            mine, built_in = (our_rate(scenario, dl.ATC(0.1 / scenario.size, **x), iterations, 256) for x in pair)
            shares.append(f"{mine / built_in:.0%}")
        yield name, *shares


def main():
    scenarios = [scenario_of(random_case(20, size, is_complex, link_var=0.0)) for size, is_complex in SHAPES]
    columns = [f"M = {size}{', complex' * is_complex}" for size, is_complex in SHAPES]
    table(["Nanoseconds per node-update", *columns], feature_rows(scenarios))
    table(["Speed of a user's part", *columns], own_part_rows(scenarios))


if __name__ == "__main__":
    main()
