"""Runs the command line in this process, on a small experiment that tests vary."""

import contextlib
import io
import json

from difflms.cli import main

SMALL = """
seed = 3
iterations = 300
trials = 16

[network]
kind = "ring"
nodes = 5

[model]
size = 2
noise_db = { uniform = [-30, -10] }

[algorithms.mine]
step = 0.1
weights = "relative-variance"
"""


def command(*argv):
    """The exit status, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(argv)
    return status, out.getvalue(), err.getvalue()


def command_json(*argv):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    status, out, err = command(*argv, "--json")
    assert status == 0, err
    return json.loads(out, parse_constant=refuse)


def refusal(*argv):
    """The one message of a command that must exit 2."""
    status, out, err = command(*argv)
    assert (status, out) == (2, "")
    assert err.startswith("error: ") and err.count("\n") == 1, err
    return err


def written(folder, text=SMALL, name="small.toml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name
