import re
import subprocess
from pathlib import Path

import yaml

from tests.kafka_fixtures import require

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy" / "prometheus"
TESTS = sorted(FOLDER.glob("*_test.yml"))
GROUPS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def promtool(*arguments):
    require("promtool")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_when_it_should_and_is_quiet_otherwise():
    promtool("check", "config", FOLDER / "prometheus.yml")
    promtool("test", "rules", *TESTS)

    fired = re.findall(r'alertname="(\w+)"', "".join(file.read_text() for file in TESTS))
    assert set(fired) == set(RULES)


def test_each_alert_says_what_to_do_and_is_in_the_manual():
    manual = (ROOT / "docs" / "deploy.md").read_text()

    for name, rule in RULES.items():
        assert rule["annotations"].keys() == {"summary", "action"}
        assert f"| `{name.removeprefix('Streamclust')}` | {rule['labels']['severity']} |" in manual
