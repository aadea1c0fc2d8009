"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import kvsim

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("*/**/README.md")]
PAGES = [page for page in PAGES if not page.relative_to(ROOT).parts[0].startswith((".", "build"))]


def examples(language):
    return [
        pytest.param(text, id=page.name)
        for page in PAGES
        for text in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


@pytest.mark.parametrize("text", examples("yaml"))
def test_a_scenario_runs(text, tmp_path):
    (path := tmp_path / "s.yaml").write_text(text)
    workload = {} if "workload:" in text else {"workload.generate.duration_s": 20}
    if "provider:" in text:
        assert kvsim.bill(path, workload).summary.input_cost > 0
        return
    summary = kvsim.run(path, workload).summary
    assert summary.outcomes.completed > 0.9 * summary.requests


@pytest.mark.parametrize("text", examples("python"))
def test_a_program_runs(text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(text, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in titles
            ]
