"""What `verify` catches, and what a build may do to its folder."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from curriculum_pipeline import UserError, build, verify
from curriculum_pipeline.shards.output import Output
from curriculum_pipeline_tests import corpora

SHARD = "curr_train_000003.bin"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build("sample:", tmp_path_factory.mktemp("out"), holdout=0.05).folder


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def flip(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", [SHARD, "curr_val_000000.bin", "scores/part-000000.parquet"])
@pytest.mark.parametrize("harm", [flip, Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-2])])
def test_verify_names_a_damaged_file(out, curriculum, name, harm):
    assert curriculum("verify", out)[0] == 0
    harm(out / name)
    status, _, error = curriculum("verify", out)
    assert (status, name in error, error.count("\n")) == (1, True, 1)


def test_verify_names_a_stray_shard(out):
    shutil.copy(out / SHARD, out / "curr_train_000099.bin")
    assert "curr_train_000099.bin" in verify(out).problems[0]


@pytest.mark.parametrize("place", [0, 1500, -1], ids=["first", "inside", "last"])
@pytest.mark.parametrize("token", [13_000, corpora.EOT])
def test_verify_finds_a_changed_token_behind_a_fitting_checksum(out, place, token):
    tokens = corpora.read_bin(out / SHARD).copy()
    tokens[place] = token
    checksum = hashlib.sha256(corpora.write_bin(out / SHARD, tokens).read_bytes()).hexdigest()
    edit_manifest(out, lambda manifest: manifest["shards"][3].update(sha256=checksum))
    assert SHARD in verify(out).problems[0]


def test_verify_names_the_shard_that_breaks_a_promise(tmp_path):
    build(corpora.write_jsonl(tmp_path / "a.jsonl", corpora.texts(3000)), tmp_path / "out", alpha=0, steps=5)
    edit_manifest(tmp_path / "out", lambda manifest: manifest["settings"].update(alpha=8))
    assert "curr_train_000000.bin: breaks the promise `opening_mix`" in verify(tmp_path / "out").problems[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=3), "Upgrade"),
        (lambda manifest: manifest["shards"].pop(4), "damaged"),
        (lambda manifest: manifest["scores"][0].update(file="../notes.txt"), "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(out, change, message):
    edit_manifest(out, change)
    with pytest.raises(UserError, match=message):
        verify(out)


def test_a_different_build_needs_overwrite(out, tmp_path):
    before = corpora.contents(out)
    with pytest.raises(UserError, match=r"different alpha.*--overwrite"):
        build("sample:", out, holdout=0.05, alpha=1)
    with pytest.raises(UserError, match=r"different input.*--overwrite"):
        build(corpora.write_jsonl(tmp_path / "a.jsonl", corpora.texts(50)), out, holdout=0.05)
    assert corpora.contents(out) == before


def test_overwrite_leaves_no_older_shard_and_all_of_the_users_files(out):
    mine = {"notes.txt": b"mine", "scores/mine.parquet": b"mine too"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    build("sample:", out, steps=3, holdout=0, overwrite=True)
    assert sorted(corpora.contents(out, "*.bin")) == [f"curr_train_00000{step}.bin" for step in range(3)]
    assert mine.items() <= corpora.contents(out).items()


@pytest.mark.parametrize("name", ["curr_train_000000.bin", "curr_train_old.bin", "manifest.json"])
def test_someone_elses_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match=name):
        build("sample:", tmp_path, overwrite=True)
    assert corpora.contents(tmp_path) == {name: b"{}"}


@pytest.mark.parametrize("name", [SHARD, "manifest.json"])
def test_the_same_command_mends_its_output(out, original, name):
    (out / name).unlink()
    assert not build("sample:", out, holdout=0.05).up_to_date
    assert corpora.contents(out) == corpora.contents(original)


def test_a_file_that_the_user_swapped_in_is_not_taken_for_damage(out):
    own = corpora.write_bin(out / "curr_val_000000.bin", [corpora.EOT, 1, 2]).read_bytes()
    with pytest.raises(UserError, match="swapped"):
        build("sample:", out, holdout=0.05)
    assert (out / "curr_val_000000.bin").read_bytes() == own


def test_the_output_may_lie_inside_the_input(tmp_path):
    corpora.write_jsonl(tmp_path / "a.jsonl", corpora.texts(50))
    build(tmp_path, tmp_path / "out")
    assert build(tmp_path, tmp_path / "out").up_to_date
    build(tmp_path, tmp_path / "second")
    assert np.array_equal(corpora.stream(tmp_path / "out"), corpora.stream(tmp_path / "second"))


def test_a_second_build_on_one_output_is_refused(tmp_path):
    command = [Path(sys.executable).with_name("curriculum"), "build", "sample:", "--out", tmp_path]
    with Output(tmp_path).locked():
        second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, "another build" in second.stderr) == (1, True)


def test_the_same_command_brings_format_1_up_to_date(out, original):
    def as_format_1(manifest):
        del manifest["shard_format"], manifest["extras"], manifest["scores"][0]["ids"]
        for shard in [*manifest["shards"], manifest["validation"]]:
            del shard["bytes"], shard["beside"]
        manifest.update(format_version=1, key="older")

    edit_manifest(out, as_format_1)
    shutil.rmtree(out / "ids")
    assert build("sample:", out, holdout=0.05).manifest.format_version == 2
    assert corpora.contents(out, "*.bin") == corpora.contents(original, "*.bin")


def test_an_output_in_format_1_still_opens():
    folder = Path(__file__).with_name("format-1")
    assert verify(folder).passed
    assert sorted(corpora.decoded(folder) + corpora.decoded(folder, "val")) == sorted(corpora.SAMPLE[:14])
