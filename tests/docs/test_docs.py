import re
from pathlib import Path

import click
import pytest

from flawline.cli.main import main as flawline
from flawline_tools.main import main as flawline_tools

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = {"flawline": flawline, "flawline-tools": flawline_tools}


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def command_lines(page):
    """Each `flawline …` in a code block or between backticks, as its words."""
    text = page.read_text().replace("\\\n", " ")
    code = re.findall(r"```sh\n(.*?)```", text, re.DOTALL) + re.findall(r"`(flawline[^`]+)`", text)
    return [line.split() for line in re.findall(r"^ *(flawline(?:-tools)? [^#\n]+)", "\n".join(code), re.MULTILINE)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_exists(page):
    for program, *words in command_lines(page):
        context = click.Context(command := PROGRAMS[program])
        while isinstance(command, click.Group) and words and words[0][0].islower():
            command = command.get_command(context, name := words.pop(0))
            assert command, f"{program}: {name}"
        if isinstance(command, click.Group) and words[:1] == ["METHOD"]:
            continue
        known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= known, (program, command.name)
