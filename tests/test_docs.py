import re

import matplotlib
import pytest
from support import ROOT

BLOCK = re.compile(r"^```(python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    """Blocks run in order. One that starts with `# file: NAME` is written to that file instead."""
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# file: (\S+)", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
