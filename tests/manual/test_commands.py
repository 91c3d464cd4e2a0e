"""Every shell example of the manual and of --help.

A line that calls `streamclust` is run by itself, in the state that it takes for granted: its files
exist, and its topic has been fed, served or trained on. Only these words are replaced: the topic,
a cluster's id or a model's version, and addresses, which become ours on loopback.

Any other line needs a network, a container engine or many minutes, as does one that downloads.
`test_what_cannot_be_run_here_is_checked` says what is asked of those.
"""

import contextlib
import importlib.util
import io
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from unittest import mock

import pytest

from benchmarks.rig.broker import Broker
from benchmarks.rig.local import free_port, wait_until
from benchmarks.rig.worker import TrainerProcess, WorkerProcess
from streamclust.cli import main
from streamclust.online import compile_kernels
from streamclust.service.settings import ServiceSettings
from tests.kafka_fixtures import require
from tests.manual import inputs
from tests.manual.manual import PAGES, ROOT, blocks, lines, parse, prose, shell_examples

PATIENCE = 600  # seconds; a first fit also compiles
ADDRESSES = {"--bootstrap-servers", "--http", "--page-port"}
WRITTEN = ("output", "report", "rejects", "events", "save")
OTHERS_PROGRAMS = {"curl", "docker", "echo", "export", "kubectl", "pip", "ssh", "sudo", "."}


def can_run(line):
    return "streamclust" in line and line[0] not in OTHERS_PROGRAMS and "datasets" not in str(line)


def cases(wanted):
    return [pytest.param(line, id=shlex.join(line)) for line in shell_examples() if wanted(line)]


def split(line):
    """The arguments of `streamclust`, the file that is piped to it, and the file after `>`."""
    words = [word for word in line if word != "&"]
    start = words.index("streamclust")
    end = words.index(">") if ">" in words else len(words)
    return words[start + 1 : end], words[start - 2] if start else None, words[end + 1 :]


def streamclust(*arguments):
    """Run it in this process, and give what it printed."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["streamclust", *map(str, arguments)]),
        contextlib.redirect_stdout(printed),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    assert not stop.value.code, arguments
    return printed.getvalue()


class World:
    """What the examples take for granted. Each part is made when it is first wanted."""

    def __init__(self, folder, resources):
        self.folder, self.resources = folder, resources
        self.records = folder / "records.csv"
        inputs.write_records(self.records, "label")

    @cached_property
    def broker(self):
        require("java", "mvn")
        return self.resources.enter_context(Broker(self.folder))

    def model(self, *flags):
        path = self.folder / f"{''.join(flags)}.model"
        if not path.exists():
            streamclust("replay", self.records, *flags, "--save", path)
        return path

    @cached_property
    def classifier(self):
        inputs.write_cases(cases := self.folder / "cases.ts")
        streamclust("train", cases, "--method", "dtw-ap", "--save", path := self.folder / "fitted")
        return path

    def fed(self, *flags):
        topic = f"t{secrets.token_hex(6)}"
        streamclust("feed", self.records, "--topic", topic, "--per-message", 100, *flags)
        return topic

    def served(self, *flags):
        topic = self.fed()
        self.serve(["run", "--topic", topic, *flags])
        return topic

    @cached_property
    def one_model(self):
        return self.served()

    @cached_property
    def model_per_key(self):
        return self.served("--key", "pump", "--model-per-key")

    @cached_property
    def windowed(self):
        return self.served("--key", "pump", "--window", str(inputs.WINDOW))

    def publish(self):
        channels = [f"--channel={name}" for name in inputs.CHANNELS]
        said = streamclust(
            "models", "publish", self.classifier, "--topic", self.windowed, *channels
        )
        self.broker.settle()
        return re.match(r"model (\d+)", said)[1]

    def serve(self, arguments):
        """Run a worker until it has answered every record, or a trainer until it is ready."""
        name, given = parse(arguments)
        kind, topic = WorkerProcess if name == "run" else TrainerProcess, given["topic"]
        log = self.folder / f"{secrets.token_hex(6)}.log"
        with kind(self.broker.address, topic, log, *arguments[1:]) as process:
            if given.get("once"):
                assert process.process.wait(PATIENCE) == 0, process.log
                return
            process.wait_until_ready()
            if name == "run":
                counted = "streamclust_records_total", "streamclust_passed_over_total"

                def has_answered():
                    assert process.process.poll() is None, process.log
                    return sum(map(process.metric, counted)) == inputs.RECORDS

                wait_until(has_answered, "every result", PATIENCE)
            assert process.stop() == 0, process.log
        self.broker.settle()

    def topic_for(self, name, given):
        match name.split():
            case ["feed"]:
                return f"t{secrets.token_hex(6)}"
            case ["state", "reset"]:
                streamclust("state", "import", self.model(), "--topic", topic := self.fed())
                self.broker.settle()
                return topic
            case ["clusters", _] | ["state", "export"]:
                return self.model_per_key if given.get("of") else self.one_model
            case ["models", _] | ["retrain"] | ["label"]:
                return self.windowed
        return self.fed()

    def make_files(self, name, given, piped):
        for path in map(Path, [*(given.get("files") or ()), *filter(None, [piped])]):
            if path.name != "-":
                inputs.write_records(path, given.get("label") or "label")
        if name == "train":
            for path in (value for value in given.values() if re.search(r"\.[tn]\w+$", str(value))):
                inputs.write_cases(Path(path))
        elif given.get("labels"):
            inputs.write_labels(Path(given["labels"]))
        if given.get("config"):
            Path(given["config"]).write_text(streamclust("inspect", self.records))
        if path := given.get("load") or given.get("model"):
            per_key = ("--key", "pump", "--model-per-key") if given.get("of") else ()
            shutil.copy(self.model(*per_key), path)
        if name == "models publish":
            windowed = "--key", "pump", "--window", str(inputs.WINDOW)
            shutil.copy(
                self.classifier if given["channel"] else self.model(*windowed), given["file"]
            )
        elif name == "state import" and str(given["file"]).endswith(".backup"):
            streamclust("state", "export", given["file"], "--topic", self.one_model)
        elif name == "state import":
            shutil.copy(self.model(), given["file"])

    def run(self, line, topic=None):
        """With `topic`, that is used as it is."""
        arguments, piped, redirected = split(line)
        name, given = parse([word.replace("VERSION", "1") for word in arguments])
        for flag in ADDRESSES.intersection(arguments):
            del arguments[arguments.index(flag) : arguments.index(flag) + 2]
        assert not any(word.startswith(tuple(ADDRESSES)) for word in arguments)
        if given.get("topic"):
            os.environ["STREAMCLUST_BOOTSTRAP_SERVERS"] = self.broker.address
            topic = topic or self.topic_for(name, given)
            arguments[arguments.index("--topic") + 1] = topic
        self.make_files(name, given, piped)
        if given.get("cluster") is not None:
            where = ["--model", given["model"]] if given["model"] else ["--topic", topic]
            whose = ["--of", given["of"]] if given["of"] else []
            listed = json.loads(streamclust("clusters", "list", "--json", *where, *whose))
            arguments[2] = listed["clusters"][0]["id"]
        if name == "models rollback":
            earlier, _ = self.publish(), self.publish()
            if given["version"]:
                arguments[2] = earlier
        if name in ("run", "retrain"):
            self.serve(arguments)
            return
        if piped:
            command = [sys.executable, "-m", "streamclust", *arguments]
            subprocess.run(command, input=Path(piped).read_bytes(), check=True, timeout=PATIENCE)
            return
        printed = streamclust(*arguments)
        assert printed or name == "feed"
        for path in redirected:
            Path(path).write_text(printed)
            ServiceSettings.load(Path(path), {"topic": "any"})
        for path in filter(None, map(given.get, WRITTEN)):
            assert Path(path).exists()


@pytest.fixture(scope="module")
def lasting_world(tmp_path_factory):
    compile_kernels()
    with contextlib.ExitStack() as resources:
        yield World(tmp_path_factory.mktemp("manual"), resources)


@pytest.fixture
def world(lasting_world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # No example may reach a default port, whatever its flags.
    monkeypatch.setenv("STREAMCLUST_BOOTSTRAP_SERVERS", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("STREAMCLUST_RETRAIN_HTTP", "127.0.0.1:0")
    monkeypatch.setenv("STREAMCLUST_STAGES", "dtw-ap")  # the quickest
    return lasting_world


@pytest.mark.parametrize("line", cases(can_run))
def test_each_example_runs(line, world):
    world.run(line)


def test_the_readme_leads_from_a_file_to_a_named_cluster(world):
    script, topic = "".join(blocks(ROOT / "README.md", "sh")), f"t{secrets.token_hex(6)}"
    for line in lines(script):
        if can_run(line) and "--topic" in line:
            world.run(line, topic)

    assert len(list(world.broker.answers(f"{topic}.clusters"))) == inputs.RECORDS
    assert "idle" in streamclust("clusters", "list", "--topic", topic)


def inline_benchmarks():
    found = (re.findall(r"`(python -m [^`]+)`", prose(page)) for page in PAGES)
    return sorted(
        {line for each in found for text in each for line in lines(" ".join(text.split()))}
    )


@pytest.mark.parametrize(
    "line",
    cases(lambda line: not can_run(line))
    + [pytest.param(line, id=shlex.join(line)) for line in inline_benchmarks()],
)
def test_what_cannot_be_run_here_is_checked(line):
    """The paths, variables, targets, modules and flags that are ours must exist."""
    text = " ".join(line)
    for path in re.findall(r"\bdeploy/[\w/.-]*\w", text):
        assert (ROOT / path).exists() or path == "deploy/.env"
    for variable in re.findall(r"STREAMCLUST_(\w+)", text):
        assert variable.lower() in ServiceSettings.model_fields
    match line:
        case ["make", target, *_]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text()
        case ["python", "-m", module, *arguments]:
            spec = importlib.util.find_spec(module)
            source = Path(spec.origin.replace("__init__", "__main__")).read_text()
            named = [word for word in arguments if word.startswith("--")]
            assert [flag for flag in named if flag not in source] == []
        case ["streamclust", *arguments]:
            parse(arguments)
            for inner in re.findall(r"\$\(streamclust (.*?)\)", text):
                parse(inner.split())
        case ["docker", "run", *_]:
            parse(re.search(r" streamclust:\S+ (.*)", text)[1].split())
        case [program, *_]:
            assert program in OTHERS_PROGRAMS or os.access(ROOT / program, os.X_OK)
