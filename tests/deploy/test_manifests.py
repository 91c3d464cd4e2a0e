"""Compose and Kubernetes, as far as they can be checked with no engine and no cluster."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from typer.main import get_command

from streamclust.cli import app
from streamclust.service.settings import ServiceSettings
from tests.kafka_fixtures import require

DEPLOY = Path(__file__).parents[2] / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
OLDEST_KUBERNETES = "1.32"


def compose_config(**variables):
    require("docker-compose")
    command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "--env-file", os.devnull]
    return subprocess.run(
        [*command, "config", "--format", "json"],
        env={name: os.environ[name] for name in ("PATH", "HOME")} | variables,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    done = compose_config(GRAFANA_PASSWORD="chosen")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def objects():
    require("kubectl")
    built = subprocess.check_output(["kubectl", "kustomize", DEPLOY / "kubernetes"])
    return list(yaml.safe_load_all(built))


def check_command(arguments):
    """Raises unless streamclust has this command and these flags."""
    get_command(app).commands[arguments[0]].make_context(arguments[0], arguments[1:])


def test_compose_has_no_default_password():
    done = compose_config()

    assert done.returncode != 0
    assert "GRAFANA_PASSWORD" in done.stderr


def test_compose_publishes_on_loopback_only_and_confines_every_service(services):
    assert services.keys() >= {"kafka", "worker", "trainer", "feeder", "prometheus", "grafana"}
    for service in services.values():
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert service["cap_drop"] == ["ALL"]
        assert service["mem_limit"]
        assert service["read_only"] if "build" in service else re.search(r":v?\d", service["image"])


def test_the_files_commands_and_settings_that_compose_and_the_image_name_exist(services):
    text = json.dumps(services) + DOCKERFILE
    in_image = set(re.findall(r"/opt/streamclust/((?:image|plant)/[\w.]+)", text))
    volumes = [volume for service in services.values() for volume in service.get("volumes", [])]
    mounted = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    files = [*(DEPLOY / name for name in in_image), *mounted]

    assert len(files) == 9
    assert [file for file in files if not file.exists()] == []
    named = {name.lower() for name in re.findall(r"STREAMCLUST_(\w+)", text)}
    assert {"bootstrap_servers", "http"} <= named <= ServiceSettings.model_fields.keys()
    for name in "worker", "trainer":
        check_command(services[name]["command"])


def test_all_that_the_image_copies_is_let_into_its_context():
    copied = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    allowed = re.findall(r"^!(.+)$", (DEPLOY.parent / ".dockerignore").read_text(), re.MULTILINE)

    assert sorted(" ".join(copied).split()) == sorted(allowed)
    assert all((DEPLOY.parent / name).exists() for name in allowed)


def test_the_manifests_fit_the_schemas_of_kubernetes(objects):
    assert len(objects) == 6
    for each in objects:
        kubernetes_validate.validate(each, OLDEST_KUBERNETES, strict=True)


@pytest.mark.parametrize("name", ["worker", "trainer"])
def test_a_pod_is_confined_and_its_settings_load(objects, name, tmp_path, monkeypatch):
    by_kind = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    pod = by_kind["Deployment", f"streamclust-{name}"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    files = by_kind["ConfigMap", volumes["settings"]["configMap"]["name"]]["data"]
    config = files[str(Path(container["args"][-1]).relative_to(mounts["settings"]))]
    for secret in "password", "ca.crt":
        (tmp_path / secret).write_text("secret")
    for variable, value in re.findall(r"(STREAMCLUST_\w+)=(\S+)", DOCKERFILE):
        monkeypatch.setenv(variable, value)
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", "from the secret"))

    check_command(container["args"])
    settings = ServiceSettings(**tomllib.loads(config.replace(mounts["kafka"], str(tmp_path))))

    address = settings.http if name == "worker" else settings.retrain_http
    assert address == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
    assert [probe["httpGet"]["path"] for probe in probes] == ["/healthz", "/healthz", "/readyz"]
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert f"USER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
