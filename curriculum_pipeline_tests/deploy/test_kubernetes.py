"""With CURRICULUM_TEST_CHART set to a copy of Dagster's chart, the values are also rendered with it."""

import os
import re
from importlib.metadata import version
from unittest import mock

import dagster as dg
import kubernetes_validate
import pytest
import yaml
from dagster_aws.s3.compute_log_manager import S3ComputeLogManager
from dagster_k8s import K8sRunLauncher
from dagster_k8s.job import construct_dagster_k8s_job
from kubernetes.client import ApiClient

from curriculum_pipeline.workers import WORKER_MEMORY
from curriculum_pipeline_tests.deploy.rendering import DEPLOY, SECRET, compose, documents, in_dockerfile, printed, tool

VALUES_FILE = DEPLOY / "kubernetes" / "values.yaml"
VALUES = yaml.safe_load(VALUES_FILE.read_text())
(CODE,) = VALUES["dagster-user-deployments"]["deployments"]
LAUNCHER = VALUES["runLauncher"]["config"]["k8sRunLauncher"]
PAGE = (DEPLOY.parent / "docs" / "deploy.md").read_text()


@pytest.fixture(scope="module")
def own():
    distill = (DEPLOY / "kubernetes" / "distill.yaml").read_text()
    return documents(printed(tool("kubectl"), "kustomize", DEPLOY)) + documents(distill)


def named(resources, kind, name):
    (found,) = (item for item in resources if item["kind"] == kind and item["metadata"]["name"] == name)
    return found


def pod_of(resource):
    return resource["spec"]["template"]["spec"]


def check_valid_and_closed(resources):
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)
        assert resource["kind"] not in ("Secret", "Ingress", "HTTPRoute")
        if resource["kind"] == "Service":
            assert resource["spec"].get("type", "ClusterIP") == "ClusterIP"
        if resource["kind"] == "ConfigMap":
            assert not any(map(SECRET.search, resource.get("data") or ()))
        if resource["kind"] in ("Deployment", "Job"):
            assert not pod_of(resource).get("hostNetwork")
            for container in pod_of(resource)["containers"]:
                assert not any("hostPort" in port for port in container.get("ports", ()))
                assert all("valueFrom" in item for item in container.get("env", ()) if SECRET.search(item["name"]))


def without_nulls(value):
    """The chart leaves empty sections null, which a cluster takes for absent."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def in_snake_case(section):
    """As the chart names these keys in `dagster.yaml`."""
    return {re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key): value for key, value in section.items()}


def accepted(kind, config):
    """With its defaults, if the class's own schema takes it."""
    seen = dg.resource(config_schema=kind.config_type())(lambda context: context.resource_config)
    with dg.build_resources({"it": seen}, resource_config={"it": {"config": config}}) as resources:
        return resources.it


def job_of_a_run(config):
    """As Dagster's launcher would send it to the cluster."""
    with mock.patch("kubernetes.config.load_incluster_config"):
        launcher = K8sRunLauncher(**accepted(K8sRunLauncher, config))
    context = launcher.get_container_context_for_run(dg.DagsterRun("read"))
    settings = context.get_k8s_job_config("image", launcher)
    job = construct_dagster_k8s_job(settings, ["dagster"], "run", context.run_k8s_config)
    return ApiClient().sanitize_for_serialization(job)


def check_run_pod(job):
    check_valid_and_closed([job])
    (container,) = pod_of(job)["containers"]
    assert {"configMapRef": {"name": "curriculum"}} in container["envFrom"]
    assert {"secretRef": {"name": "curriculum-s3"}} in container["envFrom"]
    assert container["securityContext"]["runAsUser"] == int(in_dockerfile(r"^USER (\d+)"))
    assert in_dockerfile(r"CURRICULUM_HOME=(/\S+)") in [mount["mountPath"] for mount in container["volumeMounts"]]
    limits = container["resources"]["limits"]
    assert int(limits["memory"].removesuffix("Gi")) * 2**30 > (int(limits["cpu"]) + 1) * WORKER_MEMORY


def test_the_manifests_are_valid_and_closed_to_the_outside(own):
    check_valid_and_closed(own)
    policy = named(own, "NetworkPolicy", "own-namespace-only")["spec"]
    assert policy["podSelector"] == {} and policy["ingress"] == [{"from": [{"podSelector": {}}]}]


def test_the_labeler_is_composes_on_a_gpu_with_probes(own):
    pod = pod_of(named(own, "Deployment", "labeler"))
    (container,) = pod["containers"]
    assert container["image"] == compose("--profile", "gpu")["labeler"]["image"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert {"name": "VLLM_NO_USAGE_STATS", "value": "1"} in container["env"]
    (port,) = container["ports"]
    assert container["args"][-1] == str(port["containerPort"])
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert container[probe]["httpGet"] == {"path": "/health", "port": port["name"]}
    config = named(own, "ConfigMap", pod["volumes"][0]["configMap"]["name"])
    assert config["data"] == {"labeler.yaml": (DEPLOY / "labeler.yaml").read_text()}


def test_the_distillation_is_a_command_that_reaches_the_labeler(own):
    from curriculum_pipeline.cli.main import parser

    (container,) = pod_of(named(own, "Job", "distill"))["containers"]
    (port,) = named(own, "Service", "labeler")["spec"]["ports"]
    assert parser().parse_args(container["args"][1:]).labeler_url == [f"http://labeler:{port['port']}/v1"]


def test_a_run_gets_a_valid_pod_with_the_settings_and_room_for_its_workers():
    config = in_snake_case(LAUNCHER) | {"service_account_name": "dagster", "instance_config_map": "dagster-instance"}
    config |= {key: [item["name"] for item in config[key]] for key in ("env_config_maps", "env_secrets")}
    check_run_pod(job_of_a_run(config | {"run_k8s_config": in_snake_case(config["run_k8s_config"])}))


def test_logs_go_to_s3_as_with_compose(monkeypatch):
    monkeypatch.setenv("CURRICULUM_BUCKET", "logs")
    config = in_snake_case(VALUES["computeLogManager"]["config"]["s3ComputeLogManager"])
    assert accepted(S3ComputeLogManager, config)["bucket"] == "logs"
    assert config == yaml.safe_load((DEPLOY / "dagster.yaml").read_text())["compute_logs"]["config"]


def test_whatever_the_values_name_is_made_here_or_by_the_page(own):
    for section in (VALUES["dagsterWebserver"], VALUES["dagsterDaemon"], CODE, LAUNCHER):
        settings = {key for item in section["envConfigMaps"] for key in named(own, "ConfigMap", item["name"])["data"]}
        assert {"CURRICULUM_STORE", "CURRICULUM_BUCKET", "CURRICULUM_PARTS_PER_RUN"} <= settings
        assert all(f"create secret generic {item['name']} " in PAGE for item in section["envSecrets"])
    assert f"create secret generic {VALUES['global']['postgresqlSecretName']} " in PAGE
    assert f"--version {version('dagster')}" in PAGE, "The chart must be of the image's version of Dagster."
    (file,) = named(own, "ConfigMap", CODE["volumes"][0]["configMap"]["name"])["data"]
    assert CODE["env"] == [{"name": "CURRICULUM_WATCH", "value": f"{CODE['volumeMounts'][0]['mountPath']}/{file}"}]


def test_the_values_turn_off_the_charts_password_ingress_and_telemetry():
    switches = [VALUES[name]["enabled"] for name in ("postgresql", "ingress", "telemetry")]
    assert not any([*switches, VALUES["generatePostgresqlPasswordSecret"], VALUES["postgresql"]["postgresqlPassword"]])
    assert VALUES["dagsterWebserver"]["service"]["type"] == "ClusterIP"


@pytest.mark.skipif(
    not os.environ.get("CURRICULUM_TEST_CHART"), reason="needs Dagster's chart in CURRICULUM_TEST_CHART"
)
def test_dagsters_chart_renders_the_values():
    given = [os.environ["CURRICULUM_TEST_CHART"], "--values", VALUES_FILE, "--namespace", "curriculum"]
    printed(tool("helm"), "lint", *given)
    rendered = documents(printed(tool("helm"), "template", "dagster", *given, "--skip-tests"))
    check_valid_and_closed(without_nulls(rendered))
    instance = yaml.safe_load(named(rendered, "ConfigMap", "dagster-instance")["data"]["dagster.yaml"])
    assert instance["telemetry"] == {"enabled": False}
    check_run_pod(job_of_a_run(instance["run_launcher"]["config"]))
