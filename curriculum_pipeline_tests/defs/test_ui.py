"""What a user of `curriculum ui` sees. The tests share one server, as outputs share an instance."""

import dataclasses
import json
import time

import dagster as dg
import pytest
from playwright.sync_api import expect

from curriculum_pipeline import build, verify
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.defs.definitions import defs
from curriculum_pipeline.defs.runs import open_instance
from curriculum_pipeline.schedule.strays import PlannedMix
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.browser import browser  # noqa: F401
from curriculum_pipeline_tests.defs.served import serving

BUILT = ["corpus", "parts", "classifier", "documents", "scores", "schedule", "steps", "shards", "manifest"]
MARKUP = "**bold** [link](/nowhere) <img src=x onerror=alert(1)> <i>tag</i>"


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ui")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CURRICULUM_HOME", str(folder / "home"))
        with serving(folder) as served:
            yield served


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    model, path = Classifier.load(BUNDLED), tmp_path_factory.mktemp("model") / "other.safetensors"
    dataclasses.replace(model, head=model.head._replace(weights=model.head.weights * 0.9)).save(path)
    return path


def corpus_of(folder, parts):
    for number in range(parts):
        corpora.write_jsonl(folder / f"dump{number}" / "a.jsonl", corpora.texts(max(3, 200 // parts), number))
    return folder


def materialize(assets, **settings):
    config = {"resources": {"build": {"config": json.loads(json.dumps(settings, default=str))}}}
    with open_instance() as instance:
        defs.resolve_implicit_global_asset_job_def().execute_in_process(
            config, instance, asset_selection=list(map(dg.AssetKey, assets))
        )


@pytest.mark.parametrize("parts", [2, 150])
def test_a_new_classifier_makes_stale_what_it_scored_and_no_more(ui, tmp_path, other_model, parts):
    inputs, out = corpus_of(tmp_path / "in", parts), tmp_path / f"of{parts}"
    build(inputs, out, steps=2)
    assert len(ui.keys("scores", out.name)) == parts and ui.stale(out.name) == set()

    materialize(["classifier"], model=other_model)
    assert ui.stale(out.name) == {"scores", "schedule", "manifest"}
    if parts == 2:
        build(inputs, out, steps=2, model=other_model, overwrite=True)
        assert ui.stale(out.name) == set() and len(ui.keys("shards", out.name)) == 2
        versions = [event["tags"]["dagster/data_version"] for event in ui.events("documents", ui.keys("scores", "of2"))]
        assert len(versions) == 4 and len(set(versions)) == 2


def test_two_outputs_never_mix(ui, tmp_path, other_model):
    inputs = corpus_of(tmp_path / "in", 2)
    build(inputs, tmp_path / "one", steps=2)
    build(inputs, tmp_path / "two", steps=3, model=other_model)
    # Only the classifier is the instance's, and not an output's.
    assert ui.stale("two") == set() and ui.stale("one") == {"scores"}
    assert build(inputs, tmp_path / "one", steps=2).up_to_date
    assert ui.stale("one") == set()
    assert ui.events("manifest")[0]["metadata"]["output"]["path"] == str(tmp_path / "one")

    runs = {}
    for name in ("one", "two"):
        events = {asset: ui.events(asset, ui.keys(asset, name)) for asset in ("documents", "scores", "shards")}
        outputs = {event["metadata"]["output"]["path"] for found in events.values() for event in found}
        assert outputs == {str(tmp_path / name)}
        manifest, lineage = (
            json.loads((tmp_path / name / f).read_text()) for f in ("manifest.json", "curr_lineage.json")
        )
        digests = {event["tags"]["dagster/input_data_version/classifier"] for event in events["scores"]}
        assert digests == {manifest["model"]["digest"]}
        runs[name] = {asset: {event["runId"] for event in found} for asset, found in events.items()}
        assert set(lineage["runs"]["parts"].values()) == runs[name]["scores"]
        assert set(lineage["runs"]["steps"].values()) == runs[name]["shards"]
        assert {event["metadata"]["scheduled by"]["runId"] for event in events["shards"]} == {
            lineage["runs"]["schedule"]
        }
    assert not runs["one"]["scores"] & runs["two"]["scores"]


def test_a_changed_corpus_shows_and_only_its_new_part_is_read(ui, tmp_path):
    inputs, out = corpus_of(tmp_path / "in", 2), tmp_path / "grown"
    build(inputs, out, steps=2)
    kept, replaced = ui.keys("documents", "grown")
    corpora.write_jsonl(inputs / "dump1" / "a.jsonl", corpora.texts(120, 7))
    materialize(["corpus"], inputs=[inputs], out=out)
    assert ui.stale("grown") == {"parts", "schedule", "manifest"}
    build(inputs, out, steps=2, overwrite=True)
    keys = ui.keys("documents", "grown")
    assert len(keys) == 2 and replaced not in keys and len(ui.events("documents", [kept])) == 1
    assert ui.stale("grown") == set()


def test_each_asset_says_what_it_holds_and_a_step_that_strays_is_flagged(ui, tmp_path, monkeypatch):
    judge = PlannedMix.judge

    def with_one_shard_of_the_easiest_text(self, file, starts, buckets, lengths):
        return judge(self, file, starts, buckets * 0 if file.endswith("2.bin") else buckets, lengths)

    monkeypatch.setattr(PlannedMix, "judge", with_one_shard_of_the_easiest_text)
    build(
        corpora.write_jsonl(tmp_path / "a.jsonl", corpora.texts(600), dump="CC-MAIN-2024-10"),
        tmp_path / "told",
        steps=3,
    )
    nodes, keys = ui.nodes(), ui.keys("shards", "told")
    shown = {asset: ui.events(asset)[0]["metadata"] for asset in BUILT}
    assert all(node["description"] for node in nodes.values())
    assert {shown[asset]["dagster/row_count"]["intValue"] for asset in ("documents", "scores", "schedule")} == {600}
    for asset, column in {"documents": "mtld", "scores": "junk", "schedule": "split", "shards": "offset"}.items():
        assert {"name": column} in shown[asset]["dagster/column_schema"]["schema"]["columns"]
    bars = shown["scores"]["documents by score"]["mdStr"].splitlines()[1:-1]
    assert sum(int(line.split()[3]) for line in bars) == 600
    assert json.loads(shown["shards"]["top dumps"]["table"]["records"][0])["dump"] == "CC-MAIN-2024-10"

    [check] = nodes["shards"]["assetChecksOrError"]["checks"]
    assert set(keys[:2]) <= set(check["partitionStatuses"]["succeededPartitions"])
    assert check["partitionStatuses"]["failedPartitions"] == keys[2:]
    promises = nodes["manifest"]["assetChecksOrError"]["checks"]
    assert [check["executionForLatestMaterialization"]["status"] for check in promises] == ["SUCCEEDED"] * 5


def test_in_a_browser_a_shards_documents_stay_text_and_its_links_lead_upstream(ui, request, tmp_path):
    texts = [f"{MARKUP} {text}" for text in corpora.texts(200)]
    build(
        corpora.write_jsonl(tmp_path / "<i>tag**.jsonl", texts, url=f"http://a.test/{MARKUP}"),
        tmp_path / "seen",
        steps=2,
    )
    # After the build, because Dagster cannot run beside Playwright's event loop.
    with request.getfixturevalue("browser").new_page(viewport={"width": 1600, "height": 2400}) as page:
        page.route(lambda url: not url.startswith(ui.url), lambda route: route.abort())
        page.set_default_timeout(120_000)
        page.goto(f"{ui.url}/assets/shards?view=partitions&partition={ui.keys('shards', 'seen')[0]}")
        page.get_by_text(MARKUP).first.wait_for()
        expect(page.locator("img[src=x], a[href='/nowhere'], i:text-is('tag')")).to_have_count(0)
        page.get_by_role("listitem").get_by_role("link", name="documents", exact=True).click()
        page.get_by_text("<i>tag**.jsonl").first.wait_for()


@pytest.mark.slow
def test_materialize_all_is_a_whole_build_on_a_fresh_instance_and_beside_other_outputs(tmp_path, home):
    launch = "mutation($all: LaunchBackfillParams!) {launchPartitionBackfill(backfillParams: $all) {__typename}}"
    backfills = "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}"
    with serving(tmp_path) as ui:
        for name in ("first", "second"):
            config = {"resources": {"build": {"config": {"out": str(tmp_path / name), "steps": 3}}}}
            every = [node["assetKey"] for node in ui.nodes().values()]
            ui.ask(launch, all={"assetSelection": every, "allPartitions": True, "runConfigData": config})
            for _ in range(600):
                if (status := ui.ask(backfills)["partitionBackfillsOrError"]["results"][0]["status"]) != "REQUESTED":
                    break
                time.sleep(1)
            assert status == "COMPLETED_SUCCESS" and verify(tmp_path / name).passed
            assert ui.stale(name) == ui.stale("first") == set()
    assert not (home / "answers").exists()
