"""The assets as the UI runs them: each run has its own resources, made from its configuration."""

from pathlib import Path

import dagster as dg
import pytest

from curriculum_pipeline.defs.definitions import defs
from curriculum_pipeline.distillation.sample import PARTS, SPLITS
from curriculum_pipeline.errors import UserError
from curriculum_pipeline_tests.distillation.world import folder, numbers, pupil, teacher, write_corpus
from curriculum_pipeline_tests.labeling.scripted import MODEL, number

HOPS = ["sample", "teacher_labels", "labeler_prompt", "labeler_labels", "distilled_classifier", "classifier"]


@pytest.fixture
def launch():
    with dg.DagsterInstance.ephemeral() as instance:

        def run(names, config=None, part=PARTS[0]):
            keys = list(map(dg.AssetKey, names))
            return defs.resolve_implicit_global_asset_job_def().execute_in_process(
                {"resources": {"distill": {"config": config}}} if config else None,
                instance,
                part if "labeler_labels" in names else None,
                asset_selection=keys,
            )

        yield run


def metadata(result, name):
    return {key: entry.value for key, entry in result.asset_materializations_for_node(name)[0].metadata.items()}


def test_materializing_everything_with_the_defaults_calls_no_model(launch):
    result = launch(["corpus", *HOPS])
    assert all("No distillation was asked for" in metadata(result, name)["skipped"] for name in HOPS[:-1])
    assert metadata(result, "classifier")["model"] == "bundled" and not Path(".curriculum/answers").exists()


def test_a_distillation_job_without_settings_says_what_it_needs():
    with pytest.raises(dg.DagsterResourceFunctionError) as raised:
        defs.resolve_job_def("distill_1_teach").execute_in_process()
    assert "`inputs` and `out`" in str(raised.value.user_exception)


def test_hops_run_one_by_one_on_the_pinned_sample_and_parts_on_their_own_servers(launch, serve, monkeypatch):
    monkeypatch.setattr("curriculum_pipeline.distillation.drawing.SMALLEST_PART", 30)
    large, first, second = serve(teacher), serve(pupil), serve(pupil)
    config = {"inputs": ["corpus"], "out": "model", "teacher_documents": 55, "labeler_documents": 60, "workers": 1}
    config |= {"teacher": MODEL, "teacher_url": [large.url], "labeler": MODEL, "labeler_url": [first.url]}
    launch(["sample"], config)
    write_corpus("corpus/new.jsonl", range(1000, 1500))
    with pytest.raises(UserError, match="no `teacher_labels` yet"):
        launch(["labeler_prompt"], config)

    evolved = metadata(launch(HOPS[1:3], config), "labeler_prompt")
    assert evolved["prompt"] == "Count carefully." and len(evolved["candidates"]) == 2
    assert max(numbers(*SPLITS, *PARTS)) < 150 and len(folder().teacher_labels().by_id) == 55

    launch(["labeler_labels"], config)
    with pytest.raises(UserError, match="no `labeler_labels` yet"):
        launch(HOPS[4:], config)
    launch(["labeler_labels"], config | {"labeler_url": [second.url]}, PARTS[1])
    assert sorted(map(number, second.requests)) == sorted(numbers(PARTS[1])) and len(second.requests) == 30

    result = launch(HOPS[4:], config)
    (check,) = result.get_asset_check_evaluations()
    assert check.passed and check.blocking and metadata(result, "classifier")["model"] == "model"
