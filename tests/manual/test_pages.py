import json
import re
import tomllib

import pytest

from streamclust.service.settings import ServiceSettings
from tests.manual.manual import PAGES, ROOT, blocks, commands, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(language):
    return [pytest.param(text, id=page.name) for page in PAGES for text in blocks(page, language)]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("example", examples("python"))
def test_each_python_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example, {})


@pytest.mark.parametrize("example", examples("json"))
def test_each_json_example_is_an_object(example):
    assert isinstance(json.loads(example), dict)


@pytest.mark.parametrize("example", examples("toml"))
def test_each_toml_example_is_a_config_file(example, tmp_path):
    (config := tmp_path / "streamclust.toml").write_text(example)

    settings = ServiceSettings.load(config, {"topic": "any"})

    assert settings.model_fields_set >= tomllib.loads(example).keys()


@each_page
def test_each_link_leads_to_a_file_and_its_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_each_page_is_linked_from_another():
    linked = {name for page in PAGES for name in re.findall(r"([\w-]+\.md)[)#]", prose(page))}
    assert {page.name for page in PAGES} - linked == {"README.md"}


@each_page
def test_each_flag_that_is_named_exists(page):
    parameters = [parameter for command in commands() for parameter in command.params]
    flags = {flag for each in parameters for flag in (*each.opts, *each.secondary_opts)}
    flags |= {"--help", "--build-arg"}
    for benchmark in ROOT.glob("benchmarks/**/*.py") if page.name == "figures.md" else ():
        flags.update(re.findall(r'"(--[\w-]+)"', benchmark.read_text()))
    code = re.findall(r"`([^`]+)`", prose(page))
    ours = [text for text in code if not text.startswith(("python ", "kubectl ", "pip ", "mypy "))]
    assert {flag for text in ours for flag in re.findall(r"--[a-z][\w-]*", text)} - flags == set()


@each_page
def test_each_source_file_that_is_named_exists(page):
    folders = "streamclust", "connectors", "benchmarks", "tests", "deploy"
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    named = re.findall(r"`(?:\.\./)?([\w/]+\.py)`", prose(page))
    assert [name for name in named if not any(path.match(name) for path in sources)] == []
