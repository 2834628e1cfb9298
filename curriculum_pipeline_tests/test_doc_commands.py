"""The commands and examples in the docs, run as they are written, on small stand-ins for the files that they name."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import dagster as dg
import fasttext
import polars as pl
import pytest

import curriculum_pipeline as cp
from curriculum_pipeline.cli.main import parser
from curriculum_pipeline.defs.runs import open_instance
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline_tests import corpora

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
# Sizes that a small corpus cannot meet, and the optional parts of a synopsis.
SMALLER = {
    r"\[--[^]]*\]|\.\.\.": "",
    r"(--batch-tokens|--batch|--token) \d+": r"\1 20",
    r"--tokens \S+": "--tokens 20K",
}
# These need a language model, a cluster, real data or half an hour, or never end. They are only parsed here.
ELSEWHERE = re.compile(r"^(distill|labels|ui)\b|--ray|\.\./shared|^probe (?!sample:)")


def commands(text):
    lines = re.findall(r"^(?:    )?(?:uv run )?curriculum (.*)", re.sub(r"\\\n\s*", "", text), re.MULTILINE)
    for pattern, replacement in SMALLER.items():
        lines = [re.sub(pattern, replacement, line) for line in lines]
    return lines


def examples(page):
    return re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, texts = tmp_path_factory.mktemp("stand-ins"), corpora.SAMPLE
    for name in ("fineweb/sample/10BT/a", "corpus/a", "corpus", "INPUT/a", "CORPUS/a"):
        corpora.write_parquet(folder / f"{name}.parquet", texts)
    labels = pl.DataFrame({"text": texts[:80], "label": [len(text) % 6 for text in texts[:80]]})
    for name in ("labels", "edu-labels"):
        labels.write_ndjson(folder / f"{name}.jsonl")
    labels.rename({"label": "score"}).write_parquet(folder / "fineweb-edu.parquet")
    pl.DataFrame({"question": [texts[0][:200]]}).write_ndjson(folder / "gsm8k.jsonl")
    lines = (f"__label__{('hq', 'cc')[row % 2]} {' '.join(text.split())}\n" for row, text in enumerate(texts))
    (folder / "lines").write_text("".join(lines))
    fasttext.train_supervised(str(folder / "lines"), dim=4, thread=1, verbose=0).save_model(str(folder / "dclm.bin"))
    (folder / "watch.yaml").write_text("inputs: [fineweb]\nout: DIR\nquiet_minutes: 0\n")
    return folder


@pytest.fixture
def workplace(stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("CURRICULUM_HOME", str(tmp_path / "home"))


@pytest.mark.parametrize(
    "page",
    [pytest.param(name, marks=[pytest.mark.slow] * (name == "probe.md")) for name in PAGES if commands(PAGES[name])],
)
def test_a_pages_commands_run_in_turn(page, workplace, curriculum, request):
    if page == "explain.md":
        cp.build("sample:", "shards", steps=15)
    for line in commands(PAGES[page]):
        parser().parse_args(shlex.split(line, comments=True))
        if ELSEWHERE.search(line):
            continue
        if "s3://" in line:
            bucket = request.getfixturevalue("bucket")
            write_bytes(bucket / "corpora/fineweb/a.parquet", Path("corpus.parquet").read_bytes())
            line = line.replace("s3://", f"{bucket}/")
        if line.startswith("probe"):
            pytest.importorskip("torch")
        status, _, error = curriculum(*shlex.split(line, comments=True))
        assert status == 0, f"curriculum {line}\n{error}"


def test_the_python_examples_run_and_another_project_can_follow_the_manifest(workplace, capsys):
    script, project = examples("python.md")
    Path("script.py").write_text(script)
    runpy.run_path("script.py", run_name="__main__")
    assert re.match(r"\d+ True\nsample-\d+ \d+\n", capsys.readouterr().out)
    assert eval(examples("output.md")[0], {"polars": pl})["step"].max() == 9

    Path("project.py").write_text(project)
    own = runpy.run_path("project.py")
    dg.Definitions.validate_loadable(own["defs"])
    assert dg.AssetKey("training_run") in own["defs"].resolve_asset_graph().get(dg.AssetKey("manifest")).child_keys
    with open_instance() as instance:
        run = dg.materialize([own["training_run"]], instance=instance).run_id
        assert any(event.user_message.endswith("shards/curr_train_*.bin") for event in instance.all_logs(run))


def test_the_python_page_names_every_public_function():
    assert all(f"`{name}" in PAGES["python.md"] for name in cp.__all__)
