"""The commands in each example's leading comment run, and end as it says."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kvsim.cli.main import app

FOLDER = Path(__file__).parents[1] / "examples"
COMMANDS = {
    path.name: lines
    for path in sorted(FOLDER.glob("*.yaml"))
    if (lines := re.findall(r"^#   kvsim (.*)", path.read_text("utf-8"), re.MULTILINE))
}


@pytest.mark.parametrize("name", COMMANDS)
def test_an_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "examples"))
    for line in COMMANDS[name]:
        done = CliRunner().invoke(app, shlex.split(line, comments=True), catch_exceptions=False)
        assert done.exit_code == line.endswith("# exits 1"), f"{line}\n{done.output}"
        assert done.stdout


def test_each_example_is_listed():
    listed = re.findall(r"\]\(([\w-]+\.yaml)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert set(listed) == set(COMMANDS)
