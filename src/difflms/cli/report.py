from pathlib import Path
from typing import Annotated

import typer

from difflms.cli.console import JsonOption, MatOption, print_json
from difflms.errors import InputError


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that --out wrote.")],
    mat: MatOption = False,
    as_json: JsonOption = False,
) -> None:
    """Redraw the figures, tables and report of a stored result."""
    from difflms.files.stored import load, network_of
    from difflms.report.output import REPORT, redraw
    from difflms.report.table import printable

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name one that --out wrote")
    result = load(folder)
    redraw(result, folder, mat=mat)
    if as_json:
        network = network_of(result).summary() if "sender" in result.coords else None
        print_json({"kind": result.attrs["kind"], "report": str(folder / REPORT), "network": network})
    else:
        print(printable(folder / REPORT))
