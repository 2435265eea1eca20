"""Every example script and notebook runs to its end, and so does the code in the docs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import convexrelu as cr

ROOT = Path(__file__).parents[1]
# Each optional package, and what calls for it.
OPTIONAL = {"torch": ("import torch", "cr.compare("), "mapie": ("from mapie",), "distributed": ("from dask",)}
MUST_PRINT = {"dask_cluster.py": r"(?s)search='cancellation'.*ran [1-9]\d* tasks.*same certificate: True"}


@pytest.fixture(autouse=True)
def _this_checkout(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


def skip_without_its_packages(path):
    text = path.read_text(encoding="utf-8")
    for package, signs in OPTIONAL.items():
        if any(sign in text for sign in signs):
            pytest.importorskip(package)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_certifies(script, tmp_path, monkeypatch):
    skip_without_its_packages(script)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PYTHONUTF8", "1")
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert ended.returncode == 0, ended.stderr
    assert "UncertifiedWarning" not in ended.stderr
    assert re.search(MUST_PRINT.get(script.name, ""), ended.stdout), ended.stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebook_is_stored_without_outputs_and_runs(path):
    nbclient, nbformat, _ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel"))
    skip_without_its_packages(path)
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    nbclient.execute(notebook, cwd=path.parent)
    outputs = [out for cell in notebook.cells for out in cell.get("outputs", [])]
    assert any("image/png" in out.get("data", {}) for out in outputs)
    assert not any("UncertifiedWarning" in out.get("text", "") for out in outputs)


def run_blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"(?s)```python\n(.*?)```", text)
    assert 2 * len(blocks) == text.count("```") > 0
    exec("\n".join(blocks), {})


@pytest.mark.filterwarnings("error::convexrelu.UncertifiedWarning")
def test_every_line_of_the_tutorial_runs_outside_a_clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks("docs/tutorial.md")
    subprocess.run([sys.executable, "-m", "convexrelu.checker", "proof.zip"], check=True)


@pytest.mark.filterwarnings("error::convexrelu.UncertifiedWarning")
@pytest.mark.parametrize("page", ["estimators", "plots"])
def test_the_code_of_a_page_runs_outside_a_clone(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_blocks(f"docs/{page}.md")


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in cr.__all__ if not re.search(rf"`{name}[`(]", text)] == []


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda path: path.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
