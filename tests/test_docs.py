"""The docs' own commands and code, run in order on the short simulated site."""

import re
import shlex
import shutil

import nbclient
import nbformat
import pytest
from helpers import ROOT
from providers import Providers

pytestmark = pytest.mark.slow

PAGES = {file.name: file.read_text(encoding="utf-8") for file in sorted((ROOT / "docs").glob("*.md"))}
SHORTER = {"terrain.md": ["site.stations=15", "site.end=2024-01-13"]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "bash")])
def test_the_commands_of_a_page_succeed(project, page, monkeypatch):
    for name, content in re.findall(r"`(\S+)`:\n\n```\w+\n(.*?)```", PAGES[page], re.DOTALL):
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(content)
    monkeypatch.syspath_prepend(project.folder)
    for name in ("north", "south"):
        shutil.copytree(project.folder / "mast", project.folder / name)
    server = Providers()
    on_loopback = [setting for setting in server.site("airport") if "url=" in setting or "start=" in setting]
    for program, *arguments in (shlex.split(line) for block in blocks(page, "bash") for line in block.splitlines()):
        assert program == "windexp"
        assert project.run(*arguments, *SHORTER.get(page, []), *on_loopback * ("site=airport" in arguments)).out
    server.shutdown()
    if page == "your-site.md":
        assert "72 rows" in project.python(blocks("commands.md", "python")[0])


def test_the_python_page_runs(project):
    assert "72 rows" in project.python(blocks("python.md", "python")[0])
    assert project.output("metrics.json")["period"] == "test"


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples/study.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    assert "image/png" in notebook.cells[-1].outputs[0].data
    assert (tmp_path / "outputs/notebook/report.html").exists()


def test_every_link_between_pages_leads_somewhere():
    for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text(encoding="utf-8")):
            linked = file.parent / target if target else file
            assert linked.exists(), (file, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], file
