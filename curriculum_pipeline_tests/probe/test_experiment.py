"""A whole probe, of a few seconds, on the bundled corpus."""

import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import dagster as dg
import numpy as np
import pytest
from filelock import FileLock

from curriculum_pipeline import UserError, api
from curriculum_pipeline.defs import jobs, probe_assets
from curriculum_pipeline.defs.resources import build_resource
from curriculum_pipeline.defs.runs import open_instance
from curriculum_pipeline.loader import Loader
from curriculum_pipeline.probe.builds import Builds
from curriculum_pipeline.probe.records import Record
from curriculum_pipeline.probe.settings import ProbeSettings
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.extras import require_torch

torch = require_torch()

from curriculum_pipeline.probe import training  # noqa: E402
from curriculum_pipeline.probe.devices import Device  # noqa: E402
from curriculum_pipeline.probe.summary import summarize  # noqa: E402

HELD_OUT = corpora.SAMPLE[::20]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    held_out = corpora.write_jsonl(folder / "held.jsonl", HELD_OUT)
    sizes = {"preset": "smoke", "seeds": 2, "workers": 1, "device": "cpu"}
    return {"inputs": "sample:", "out": folder / "out", "arm": "sorted", "top": "50%", "held_out": held_out} | sizes


@pytest.fixture(scope="module")
def probed(given):
    return api.run_probe(**given)


@pytest.fixture(scope="module")
def builds(given, probed):
    """Those of the probe, which are not made again."""
    return Builds(ProbeSettings(**given), lambda **_: None)


@pytest.fixture
def run(given, builds, tmp_path):
    """The probe's run of `sorted` with its first seed, to be recorded elsewhere."""
    rest = builds.preset, "constant", builds.vocabulary, builds.texts, Device.choose("cpu")
    return training.Run(given["out"] / "builds" / "sorted-42", tmp_path / "run.json", 42, *rest)


def test_every_arm_trains_on_equal_tokens_and_none_on_what_judges_it(given, probed, builds):
    assert [arm.name for arm in probed.arms] == ["random", "random-again", "sorted", "top"]
    judged = {tuple(each) for path in builds.texts.values() for each in corpora.split(corpora.read_bin(path))}
    assert judged > {tuple(each) for each in corpora.split(corpora.stream_of(HELD_OUT))}
    streams = [corpora.stream(given["out"] / run.build) for run in probed.runs]
    assert len({stream.tobytes() for stream in streams}) == 8
    assert not any(judged & set(map(tuple, corpora.split(stream))) for stream in streams)
    assert {run.record.curve[-1][0] for run in probed.runs} == {10_240}
    assert all(run.record.curve[-1][1] < run.record.curve[0][1] - 0.1 for run in probed.runs)
    assert all(run.phases[-1].stop == 10_240 for run in probed.runs)


def test_the_tables_come_from_the_runs(probed):
    baseline, *_, top = probed.arms
    theirs, ours = (np.array([run.record.final["held_out"] for run in arm.runs]) for arm in (baseline, top))
    assert top.outcomes["held_out"].against_baseline.difference == pytest.approx((ours - theirs).mean())
    assert probed.claims["held_out"].points_lower == pytest.approx(np.exp(theirs.mean()) - np.exp(ours.mean()))
    assert top.warm_up_loss == pytest.approx(np.mean([dict(run.record.curve)[1024] for run in top.runs]))
    assert probed.control_passed and f"{ours.mean():.4f}  {ours.std(ddof=1):.4f}" in summarize(probed)

    failed = probed.model_copy(deep=True)
    failed.arms[1].outcomes["held_out"].against_baseline.verdict = "better"
    assert "THE CONTROL FAILED" in summarize(failed)


def test_the_report_plots_every_arm_and_every_run(given, probed):
    markup = (given["out"] / "report.html").read_text(encoding="utf-8")
    figures = [json.loads(html.unescape(found)) for found in re.findall(r"data-figure=\"([^\"]*)", markup)]
    _, _, curves, *_, phases = (figure["data"] for figure in figures)
    for line, arm in zip(curves, probed.arms, strict=True):
        assert line["y"][-1] == pytest.approx(np.mean([run.record.curve[-1][1] for run in arm.runs]), abs=1e-4)
    assert sum(sum(bars["x"]) for bars in phases) == 8 * 10_240


def test_it_is_an_asset_in_the_builds_instance(probed):
    with open_instance() as instance:
        metadata = instance.get_latest_materialization_event(dg.AssetKey("probe")).asset_materialization.metadata
    assert "random-again" in metadata["result"].value


def test_the_command_trains_only_what_is_missing(given, probed, curriculum, monkeypatch, tmp_path):
    out = shutil.copytree(given["out"], tmp_path / "out")
    next((out / "runs").glob("top-43-*.json")).unlink()
    monkeypatch.setattr(api, "build", lambda **_: None)  # Finding eight builds up to date takes seconds.
    (tmp_path / "probe.yaml").write_text(json.dumps(given | {"out": out}, default=str))
    status, printed, _ = curriculum("probe", "--config", tmp_path / "probe.yaml")
    assert status == 0 and "Training 1 of 8 runs" in printed and summarize(probed).partition("\n")[2] in printed


def test_a_stopped_run_ends_as_if_it_had_not_been(run, probed):
    trainer = training.Trainer(run)
    with run.device.in_use():  # Another count of threads would round otherwise.
        for _ in zip(range(7), trainer.train(), strict=False):
            trainer.save()
    assert len(training.Trainer(run).record.curve) == 7
    resumed, whole = Record.load(training.train(run).path), probed.arms[2].runs[0].record
    assert resumed.model_dump(exclude={"cpu_seconds"}) == whole.model_dump(exclude={"cpu_seconds"})
    assert not run.checkpoint.exists()
    run.checkpoint.write_bytes(b"half")
    with pytest.raises(UserError, match="Delete it"):
        training.train(run)


def test_a_run_trains_on_each_sequence_once_and_in_the_builds_order(run, monkeypatch):
    trainer, seen = training.Trainer(run), []
    loss = trainer._loss
    monkeypatch.setattr(trainer, "_loss", lambda inputs, targets: seen.extend(inputs.tolist()) or loss(inputs, targets))
    monkeypatch.setattr(trainer, "evaluate", lambda *_: 0)
    list(trainer.train())
    dealt = [sorted(seen[at : at + 16]) for at in range(0, len(seen), 16)]
    assert dealt == [sorted(batch.inputs.tolist()) for batch in Loader(run.build, 32)]


def test_a_seed_sets_the_first_weights(run):
    first, again, other = (training.Trainer(replace(run, seed=seed)).weights[0] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_the_loss_is_that_of_real_tokens(run):
    """With no weights the model is uniform over its 128 classes, so each token's probability is known."""
    trainer = training.Trainer(run)
    torch.nn.init.zeros_(trainer.model.tokens.weight)
    tokens = corpora.read_bin(run.texts["validation"])
    surprise = run.vocabulary.surprise[tokens[1 : 1 + (len(tokens) - 1) // 32 * 32]].mean()
    assert trainer.evaluate("validation") == pytest.approx(np.log(128) + surprise, abs=1e-4) and surprise > 1


def test_divergence_is_an_error_and_not_a_result(run):
    with pytest.raises(UserError, match="Lower --learning-rate"):
        training.train(replace(run, preset=replace(run.preset, learning_rate=1e30)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--arm", "aneal"], "must start with one of anneal"),
        (["--arm", "anneal,tokens=1M"], "expected NAME=VALUE"),
        (["--arm", "anneal,alpha=high"], "--arm anneal,alpha=high: `alpha`"),
        (["--seeds", "1"], "`seeds`"),
        (["--tokens", "1000"], "needs --tokens of 614,400"),
        (["--top-model", "edu.model"], "goes with --top"),
        (["--device", "cuda:99"], "Leave --device out"),
        (["--held-out", "missing.jsonl"], "missing.jsonl: no such file"),
    ],
)
def test_bad_settings_are_named(curriculum, tmp_path, flags, message):
    status, _, error = curriculum("probe", "sample:", "--out", tmp_path, *flags)
    assert status == 1 and message in error


def test_a_folder_that_is_in_other_use_is_left_alone(given, probed, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="not a probe's"):
        api.run_probe("sample:", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    with FileLock(given["out"] / ".curriculum-probe.lock"), pytest.raises(UserError, match="another probe"):
        api.run_probe(**given)


def test_nothing_is_trained_unless_it_is_asked_for():
    defs = dg.Definitions.merge(jobs.definitions(build_resource), probe_assets.definitions())
    result = defs.resolve_implicit_global_asset_job_def().execute_in_process(asset_selection=[dg.AssetKey("probe")])
    assert "No probe was asked for" in result.asset_materializations_for_node("probe")[0].metadata["skipped"].value
    with pytest.raises(dg.DagsterResourceFunctionError) as raised:
        defs.resolve_job_def("run_probe").execute_in_process()
    assert "`inputs` and `out`" in str(raised.value.user_exception)


def test_without_torch_the_graph_loads_and_the_command_says_what_to_install(tmp_path):
    code = (
        "import sys, curriculum_pipeline.defs.definitions; assert not {'torch', 'hmmlearn'} & set(sys.modules);"
        "sys.modules.update(torch=None, hmmlearn=None);"
        "from curriculum_pipeline.cli.main import main; main(['probe', 'sample:', '--out', sys.argv[1]])"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert "needs torch and hmmlearn" in done.stderr and "--extra probe" in done.stderr
