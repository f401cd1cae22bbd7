"""The manual: its Python examples and its guides' commands run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pyseqlab

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """A page's examples as one script, in which each line keeps the number that it has on the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in EXAMPLE.finditer(text):
        if block[1] == "python" or page.parent.name == "guides":
            code = block[2] if block[1] == "python" else "".join(map(as_python, block[2].splitlines()))
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + code
    return script


def as_python(command):
    return f"__import__('subprocess').run({[sys.executable, '-m', *shlex.split(command)]!r}, check=True)\n"


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_in_an_empty_folder(page, tmp_path_factory, monkeypatch):
    for library in ("spacy", "torch", "transformers"):
        if f"import {library}" in examples(page):
            pytest.importorskip(library)
    for model in re.findall(r'pipeline\("ner", "(.*?)"', examples(page)):
        try:
            pytest.importorskip("transformers").AutoConfig.from_pretrained(model)
        except OSError as error:
            pytest.skip(f"needs {model}: {error}")
    script = tmp_path_factory.mktemp("script") / f"{page.name}.py"
    script.write_text(examples(page), encoding="utf-8")
    monkeypatch.delenv("PYSEQLAB_DATA", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(pyseqlab.__file__).parent.parent))
    command, folder = [sys.executable, "-X", "utf8", script], tmp_path_factory.mktemp("empty")
    result = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        assert (path := page.parent / target if target else page).exists()
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
