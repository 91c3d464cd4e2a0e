import json
import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "variables", "process"),
    [
        (["run", "--log-format", "json"], {}, "worker"),
        (["retrain"], {"STREAMCLUST_LOG_FORMAT": "json"}, "trainer"),
    ],
)
def test_even_a_wrong_setting_is_told_in_json(arguments, variables, process):
    command = [sys.executable, "-m", "streamclust", *arguments, "--topic", "a b"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    entry = json.loads(done.stderr)
    assert (entry["level"], entry["process"]) == ("error", process)
    assert entry["exit_code"] == done.returncode == 2
    assert entry["message"].startswith("--topic: should be")
