"""The manual's pages, and the shell examples in them and in each command's --help."""

import re
import shlex
from pathlib import Path

import typer

from streamclust.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
STREAMCLUST = typer.main.get_command(app)


def blocks(page, *languages):
    return [text for language, text in FENCED.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text())


def table_rows(text):
    """The cells of each row of its tables that begins with code."""
    return [
        [cell.strip() for cell in row.split("|")[1:-1]] for row in re.findall(r"(?m)^\| `.*", text)
    ]


def commands(command=STREAMCLUST):
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from commands(child)


def lines(script):
    """Each line as the shell would read it, in words. `[OPTIONAL]` parts are taken."""
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            yield tuple(word.strip("[]") for word in words)


def shell_examples():
    """Every distinct line."""
    scripts = [script for page in PAGES for script in blocks(page, "sh", "")]
    for command in commands():
        text = f"{command.help}\n{command.epilog}"
        found = re.findall(r"(?m)^(?: +|Example: )(streamclust (?:.*\\\n)*.*)", text)
        scripts += [re.sub(r"(?<=\w)  .*", "", script) for script in found]  # less a remark
    return list(dict.fromkeys(line for script in scripts for line in lines(script)))


def parse(arguments):
    """The command's name and its parameters. Raises if it would not accept them."""
    command, name, arguments = STREAMCLUST, [], list(arguments)
    while hasattr(command, "commands"):
        name.append(arguments.pop(0))
        command = command.commands[name[-1]]
    return " ".join(name), command.make_context(name[-1], arguments).params
