"""Damage to any working file is found, and mended by the same command."""

import random
import shutil

import pytest

from curriculum_pipeline import build
from curriculum_pipeline.shards.output import STAGING, Output
from curriculum_pipeline.stages import writing
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.faults.drill import manifest_of, shards_in

pytestmark = pytest.mark.faults
SETTINGS = {"steps": 4, "holdout": 0.05, "workers": 1}


def flip(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


def cut_short(path, rng):
    path.write_bytes(path.read_bytes()[: rng.randrange(path.stat().st_size // 2 + 1)])


def delete(path, _):
    path.unlink()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    for number in range(2):
        corpora.write_jsonl(folder / f"in/{number}/a.jsonl", corpora.texts(300, number))
    build(folder / "in", folder / "out", store=folder / "store", **SETTINGS)
    return folder


def assert_clean(out, small):
    assert (shards_in(out), manifest_of(out)) == (shards_in(small / "out"), manifest_of(small / "out"))


def cases(*patterns):
    return [
        pytest.param(pattern, harm, marks=() if harm is flip else pytest.mark.slow, id=f"{pattern}-{harm.__name__}")
        for pattern in patterns
        for harm in (flip, cut_short, delete)
    ]


@pytest.mark.parametrize(("pattern", "harm"), cases("documents/*.tokens", "documents/*.arrow", "scores/*", "[hl]*/*"))
def test_a_stored_result(small, tmp_path, pattern, harm):
    store = shutil.copytree(small / "store", tmp_path / "store")
    harmed = sorted(store.glob(pattern))[:: 2 if "*." in pattern else 1]
    others = {
        path: path.stat().st_mtime_ns for path in store.glob("documents/*") if path.name[:32] != harmed[0].name[:32]
    }
    for path in harmed:
        harm(path, random.Random(0))
    build(small / "in", tmp_path / "out", store=store, **SETTINGS)
    assert_clean(tmp_path / "out", small)
    assert others
    assert all(path.stat().st_mtime_ns == when for path, when in others.items())


@pytest.mark.parametrize(("pattern", "harm"), cases("grouped/*", "*.bin", "scores/*", "plan"))
def test_a_staged_file(small, tmp_path, monkeypatch, pattern, harm):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing, "release", stop)
        build(small / "in", tmp_path, store=small / "store", **SETTINGS)
    harm(next((tmp_path / STAGING).glob(f"*/{pattern}")), random.Random(0))
    build(small / "in", tmp_path, store=small / "store", **SETTINGS)
    assert_clean(tmp_path, small)


def test_the_grouped_copy_shrinks_as_the_shards_are_written(small, tmp_path, monkeypatch):
    sizes, publish = [], Output.publish

    def measure(output, manifest):
        sizes.extend(sum(path.stat().st_size for path in tmp_path.rglob(glob)) for glob in ("*.slots", "*.bin"))
        publish(output, manifest)

    monkeypatch.setattr(Output, "publish", measure)
    build(small / "in", tmp_path, store=small / "store", **SETTINGS)
    assert 0 < sizes[0] < 0.1 * sizes[1]
