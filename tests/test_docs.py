"""The manual: its Python examples run, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import pyseqlab

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """A page's examples as one script, in which each line keeps the number that it has on the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_in_an_empty_folder(page, tmp_path_factory, monkeypatch):
    for library in ("spacy", "torch"):
        if f"import {library}" in examples(page):
            pytest.importorskip(library)
    script = tmp_path_factory.mktemp("script") / f"{page.name}.py"
    script.write_text(examples(page), encoding="utf-8")
    monkeypatch.delenv("PYSEQLAB_DATA", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(pyseqlab.__file__).parent.parent))
    command, folder = [sys.executable, "-X", "utf8", script], tmp_path_factory.mktemp("empty")
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
