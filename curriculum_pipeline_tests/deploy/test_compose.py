import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from curriculum_pipeline.editions.settings import VARIABLE, WatchSettings
from curriculum_pipeline_tests.deploy.rendering import (
    DEPLOY,
    PASSWORDS,
    SECRET,
    compose,
    compose_command,
    in_dockerfile,
)


@pytest.fixture(scope="module")
def services():
    return compose("--profile", "gpu")


def mounted(service):
    return {volume["target"]: Path(volume["source"]) for volume in service["volumes"] if volume["type"] == "bind"}


def test_only_the_ui_s3_and_the_labeler_are_published_and_only_on_loopback(services):
    published = {(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())}
    assert published == {(name, "127.0.0.1") for name in ("webserver", "minio", "labeler")}
    assert not any("network_mode" in service or service.get("privileged") for service in services.values())


@pytest.mark.parametrize("left_out", PASSWORDS)
def test_it_does_not_start_without_passwords_of_the_users_own(left_out):
    refused = subprocess.run(compose_command(), env=PASSWORDS | {left_out: ""}, capture_output=True, text=True)
    assert refused.returncode and left_out in refused.stderr


def test_no_secret_is_built_in(services):
    variables = [pair for service in services.values() for pair in service["environment"].items()]
    assert {value for name, value in variables if SECRET.search(name)} == {"", *PASSWORDS.values()}


def test_dagster_has_the_servers_credentials(services):
    postgres, minio = services["postgres"]["environment"], services["minio"]["environment"]
    for name in ("webserver", "daemon", "code"):
        own = services[name]["environment"]
        assert own["DAGSTER_PG_PASSWORD"] == postgres["POSTGRES_PASSWORD"]
        assert own["AWS_ACCESS_KEY_ID"] == minio["MINIO_ROOT_USER"]
        assert own["AWS_SECRET_ACCESS_KEY"] == minio["MINIO_ROOT_PASSWORD"]


def test_the_three_share_one_instance_without_telemetry(services):
    settings = in_dockerfile(r"DAGSTER_HOME=(/\S+)") + "/dagster.yaml"
    assert {mounted(services[name])[settings] for name in ("webserver", "daemon", "code")} == {DEPLOY / "dagster.yaml"}
    assert yaml.safe_load((DEPLOY / "dagster.yaml").read_text())["telemetry"] == {"enabled": False}


def test_the_workspace_leads_to_the_code(services):
    for service in (services["webserver"], services["daemon"]):
        workspace = mounted(service)[service["command"][service["command"].index("--workspace") + 1]]
        server = yaml.safe_load(workspace.read_text())["load_from"][0]["grpc_server"]
        assert services[server["host"]]["command"][-2:] == ["--port", str(server["port"])]


def test_the_watch_file_is_valid_and_uses_the_bucket_that_minio_makes(services):
    own = services["code"]["environment"]
    watch = WatchSettings.load(mounted(services["code"])[own[VARIABLE]])
    assert {str(at).split("/")[2] for at in (*watch.inputs, watch.out, own["CURRICULUM_STORE"])} == {
        own["CURRICULUM_BUCKET"]
    }
    assert f"mkdir -p /data/{own['CURRICULUM_BUCKET']} " in services["minio"]["entrypoint"][-1]


def test_the_labeler_gets_a_gpu_and_is_not_started_unasked(services):
    assert services["labeler"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert DEPLOY / "labeler.yaml" in mounted(services["labeler"]).values()
    assert set(services) - set(compose()) == {"labeler"}


def test_the_image_is_not_roots_and_gets_the_package_but_no_other_file():
    assert int(in_dockerfile(r"^USER (\d+)")) == int(in_dockerfile(r"useradd --uid (\d+)")) > 0
    everything, *rules = (line for line in (DEPLOY.parent / ".dockerignore").read_text().split("\n")[1:] if line)
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    needed = {"curriculum_pipeline", "pyproject.toml", "uv.lock", project["readme"], "LICENSE", "NOTICE"}
    assert everything == "*" and {rule[1:] for rule in rules if rule.startswith("!")} == needed
