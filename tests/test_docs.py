"""The docs' own commands and code, run in order on the short simulated site."""

import re
import shlex

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["your-site.md", "operating.md", "commands.md", "models.md"])
def test_the_commands_of_a_page_succeed(project, page):
    lines = [shlex.split(line) for block in blocks(page, "bash") for line in block.splitlines()]
    assert lines
    for program, *arguments in lines:
        assert program == "windexp"
        assert "Store: " in project.run(*arguments).out
    if page == "your-site.md":
        assert "72 rows" in project.python(blocks("commands.md", "python")[0])
