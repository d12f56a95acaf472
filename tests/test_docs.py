"""Runs the examples in the README and docs/, each page in its own folder."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import upslope as up
from upslope.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text("utf-8")


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL))


def commands(page):
    """The arguments of each `upslope` command, including one that ends an install line."""
    if page.name == "benchmarks.md":  # Its commands are full-length runs.
        return []
    lines = re.findall(r"^(?:\$ )?upslope (.*)$", blocks(page, "console"), re.MULTILINE)
    return lines + re.findall(r"\.venv/bin/upslope (.*)$", blocks(page, "sh"), re.MULTILINE)


def pages_with(examples):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run_without_notices(page, folder):
    script = folder / "page.py"
    script.write_text(blocks(page, "python"), "utf-8")
    runpy.run_path(str(script), run_name="page")


@pages_with(commands)
def test_commands_run_without_notices(page, folder):
    for line in commands(page):
        done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)  # A notice raises here.
        assert done.exit_code == 0, f"upslope {line}\n{done.stderr}"


def test_every_public_name_is_documented():
    public = re.findall(r" as (\w+)$", text_of(Path(up.__file__).with_suffix(".pyi")), re.MULTILINE)
    assert set(public) <= set(re.findall(r"`up\.(\w+)", text_of(ROOT / "docs/python.md")))


def test_every_backgammon_name_is_documented():
    assert set(up.backgammon.__all__) <= set(re.findall(r"`bg\.(\w+)", text_of(ROOT / "docs/backgammon.md")))


def test_the_tutorial_quotes_its_problem_file():
    quoted = blocks(ROOT / "docs/tutorial.md", "py").splitlines()
    assert len(quoted) > 10 and all(line.strip() in text_of(ROOT / "examples/bakery.py") for line in quoted)


def test_every_status_is_documented():
    assert set(up.Status) <= set(re.findall(r"^\| `(\w+)`", text_of(ROOT / "docs/commands.md"), re.MULTILINE))
