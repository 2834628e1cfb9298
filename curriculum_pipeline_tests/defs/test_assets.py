import dagster as dg
import pytest
import yaml

from curriculum_pipeline import UserError, build, verify
from curriculum_pipeline.defs.definitions import defs
from curriculum_pipeline.defs.instance import WORKSPACE
from curriculum_pipeline.defs.jobs import JOBS
from curriculum_pipeline.schedule import placement
from curriculum_pipeline.schedule.promises import PROMISES
from curriculum_pipeline_tests import corpora


def instance_in(home):
    return dg.DagsterInstance.from_config(str(home / "dagster"))


def built(folder):
    """Without the file that names the runs."""
    return {name: content for name, content in corpora.contents(folder).items() if name != "curr_lineage.json"}


def checks(instance):
    keys = [dg.AssetCheckKey(dg.AssetKey("manifest"), name) for name in PROMISES]
    return {key.name: instance.get_latest_asset_check_evaluation_record(key).status.name for key in keys}


def test_a_build_is_recorded_in_the_instance(tmp_path, home):
    for name in "ab":
        corpora.write_jsonl(tmp_path / "in" / name / f"{name}.jsonl", corpora.texts(ord(name)))
    manifest = build(tmp_path / "in", tmp_path / "out").manifest
    with instance_in(home) as instance:

        def row_counts(asset):
            records = instance.fetch_materializations(dg.AssetKey(asset), 100, ascending=True).records
            events = sorted((record.asset_materialization for record in records), key=lambda event: event.partition)
            return [event.metadata["dagster/row_count"].value for event in events]

        runs = instance.get_runs(ascending=True)
        assert [(run.job_name, run.is_success) for run in runs] == [(name, True) for name in JOBS]
        assert len({run.tags["curriculum/build"] for run in runs}) == 1
        assert row_counts("documents") == row_counts("scores") == [97, 98]
        assert row_counts("shards") == [shard.documents for shard in manifest.shards]
        assert set(checks(instance).values()) == {"SUCCEEDED"}


def test_the_jobs_that_the_ui_loads_give_the_same_bytes(tmp_path, home):
    """Each run starts from its configuration alone, and takes one partition."""
    build("sample:", tmp_path / "cli", steps=3)
    config = {"resources": {"build": {"config": {"out": str(tmp_path / "ui"), "steps": 3}}}}
    with instance_in(home) as instance:
        others = {*instance.get_dynamic_partitions("parts"), *instance.get_dynamic_partitions("steps")}
        for name in JOBS:
            job = defs.resolve_job_def(name)
            keys = (
                set(instance.get_dynamic_partitions(job.partitions_def.name)) - others if job.partitions_def else [None]
            )
            for key in keys:
                assert job.execute_in_process(config, instance, key).success
    assert built(tmp_path / "ui") == built(tmp_path / "cli")
    assert verify(tmp_path / "ui").passed


def test_one_launch_builds_everything(tmp_path, home):
    settings = {"schedule": "stages", "signal": "mtld", "tokens": "20K", "top": "90%"}
    build("sample:", tmp_path / "cli", **settings)
    config = {"resources": {"build": {"config": {"out": str(tmp_path / "ui"), **settings}}}}
    build("sample:", tmp_path / "ui", steps=20)
    config["resources"]["build"]["config"]["overwrite"] = True
    with instance_in(home) as instance:
        assert defs.resolve_job_def("build").execute_in_process(config, instance).success
        assert sum(key.startswith("ui-") for key in instance.get_dynamic_partitions("steps")) == 10
    assert built(tmp_path / "ui") == built(tmp_path / "cli")


def test_a_broken_promise_fails_its_check_and_publishes_nothing(tmp_path, home, monkeypatch):
    search = placement._search_rows
    monkeypatch.setattr(placement, "_search_rows", lambda table, *rest: table.shape[1] - 1 - search(table, *rest))
    with pytest.raises(UserError, match="Nothing was published"):
        build(corpora.write_jsonl(tmp_path / "a.jsonl", corpora.texts(3000)), tmp_path / "out")
    assert not list((tmp_path / "out").glob("[!.]*"))
    with instance_in(home) as instance:
        assert checks(instance)["ending_mix"] == "FAILED"


def test_the_workspace_names_loadable_definitions():
    assert yaml.safe_load(WORKSPACE.read_text())["load_from"][0]["python_module"]["module_name"].endswith("definitions")
    dg.Definitions.validate_loadable(defs)
