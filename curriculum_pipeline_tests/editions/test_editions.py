import shutil
from dataclasses import replace

import pytest
import tokenizers

from curriculum_pipeline import UserError, gc, verify
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.editions import making
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.stages import pinned
from curriculum_pipeline.storage.files import files_below, write_bytes
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.editions.world import FIRST, SECOND, THIRD

VALIDATION = "curr_val_000000.bin"


def test_editions_read_only_what_is_new_and_keep_the_held_out_set(world):
    first = world.drop(FIRST, "a.parquet", 1) + world.drop(FIRST, "b.jsonl", 2)
    assert world.make().number == 1
    published, held = corpora.contents(world.edition(1)), corpora.decoded(world.edition(1), "val")
    assert not world.make().is_new

    second = world.drop(SECOND, "c.parquet", 3)
    longest = max(held, key=len)
    corpora.write_jsonl(world.root / SECOND / "copies.jsonl", [*held, f"Reposted today. {longest}"])
    before = len(world.parts_read())
    assert world.make().number == world.latest() == 2
    assert sorted(world.parts_read()[before:]) == ["c", "copies", "held"]
    assert sorted(corpora.decoded(world.edition(2))) == sorted(set(first + second) - set(held))

    changed = world.drop(FIRST, "b.jsonl", 4)
    (world.root / SECOND / "c.parquet").unlink()
    before = len(world.parts_read())
    assert world.make().number == 3
    assert world.parts_read()[before:] == ["b"]
    assert sorted(corpora.decoded(world.edition(3))) == sorted(set(first[:60] + changed) - set(held))

    assert world.make(alpha=1, workers=2).manifest.settings.alpha == 1
    assert len(world.parts_read()) == before + 1
    assert not world.make(alpha=1).is_new
    assert {(world.edition(number) / VALIDATION).read_bytes() for number in (2, 3, 4)} == {published[VALIDATION]}
    assert corpora.contents(world.edition(1)) == published
    assert verify(world.edition(4)).passed
    with pytest.raises(UserError, match="keeps the first one's `holdout`"):
        world.make(holdout=0.2)


def test_the_pins_outlive_the_first_edition_and_the_working_state(world):
    world.drop(FIRST, "a.jsonl", 1)
    replace(Classifier.load(BUNDLED), card={}).save(mine := world.root.with_name("mine"))
    pinned.pin(mine.read_bytes(), "mine", "learnability")
    first = world.make_quickly().manifest
    world.drop(SECOND, "b.jsonl", 2)
    world.make_quickly()
    assert gc(world.out, keep=1).editions == [1]
    shutil.rmtree(world.home)
    pinned.pin(BUNDLED.read_bytes(), "newer", "learnability")
    world.drop(THIRD, "c.jsonl", 3)
    third = world.make_quickly().manifest
    assert (third.model, third.validation.sha256) == (first.model, first.validation.sha256)
    assert third.model.name == "mine"

    (world.out / "pinned" / ".held-out.bin").write_bytes(b"other")
    with pytest.raises(UserError, match=r"held-out\.bin: is missing or has changed"):
        world.make_quickly(alpha=1)


def test_a_tokenizer_that_loses_text_keeps_its_validation_shard(world, tmp_path):
    documents = world.drop(FIRST, "a.jsonl", 1)
    lossy = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
    lossy.normalizer, lossy.pre_tokenizer = tokenizers.normalizers.Lowercase(), tokenizers.pre_tokenizers.Whitespace()
    options = {"vocab_size": 500, "limit_alphabet": 20, "special_tokens": ["[UNK]", "[SEP]"], "show_progress": False}
    lossy.train_from_iterator(documents, tokenizers.trainers.WordPieceTrainer(**options))
    lossy.save(path := str(tmp_path / "lossy.json"))
    first = world.make_quickly(tokenizer=path).manifest
    corpora.write_jsonl(world.root / SECOND / "again.jsonl", documents)
    second = world.make_quickly(tokenizer=path).manifest
    assert second.validation.sha256 == first.validation.sha256
    assert second.corpus["contaminated"].documents == 2 * first.validation.documents


@pytest.mark.parametrize("format", ["parquet", "jsonl", "nanotron"])
def test_other_formats_keep_their_validation_shard(world, format):
    world.drop(FIRST, "a.parquet", 1)
    first = world.make_quickly(format=format).manifest
    world.drop(SECOND, "b.jsonl", 2)
    assert world.make_quickly(format=format).manifest.validation.sha256 == first.validation.sha256


def test_a_bad_file_keeps_only_its_dump_out_until_it_is_mended(world, curriculum):
    world.drop(FIRST, "a.jsonl", 1)
    world.drop(SECOND, "b.jsonl", 2)
    (world.root / SECOND / "bad.jsonl").write_text('{"text": "cut sho')
    world.drop(THIRD, "c.parquet", 3)
    whole = (unfinished := world.root / THIRD / "c.parquet").read_bytes()
    unfinished.write_bytes(whole[:-100])
    status, out, error = curriculum("edition", world.watch_file())
    assert (status, world.inputs(1)) == (1, ["a.jsonl"])
    assert "Published edition 1" in out
    assert "bad.jsonl, line 1" in error
    assert "c.parquet: has no Parquet footer" in error

    world.drop(SECOND, "bad.jsonl", 4)
    unfinished.write_bytes(whole)
    assert curriculum("edition", world.watch_file())[0] == 0
    assert world.inputs(2) == ["a.jsonl", "b.jsonl", "bad.jsonl", "c.parquet"]


def test_an_old_file_that_fails_under_new_settings_stops_the_edition(world):
    world.drop(FIRST, "a.parquet", 1)
    world.make_quickly()
    with pytest.raises(UserError, match="has no column `stars`"):
        world.make_quickly(signal="stars:high")
    assert not world.make_quickly().is_new


def test_an_intake_holds_and_a_death_before_the_pointer_moves_loses_nothing(world, monkeypatch):
    world.drop(FIRST, "a.jsonl", 1)
    prepare = making.Build.prepare
    with monkeypatch.context() as patch:
        patch.setattr(making.Build, "prepare", lambda build: (world.drop(SECOND, "b.jsonl", 2), prepare(build)))
        patch.setattr(making.pins, "pin_held_out", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            world.make_quickly()
    assert (world.latest(), world.inputs(1)) == (0, ["a.jsonl"])
    published = corpora.contents(world.edition(1))
    assert world.make_quickly().number == 2
    assert corpora.contents(world.edition(1)) == published
    assert (world.edition(2) / VALIDATION).read_bytes() == published[VALIDATION]


def test_everything_on_s3_with_nothing_shared_on_disk(world, bucket, monkeypatch, tmp_path):
    made = []
    for number, dump in enumerate((FIRST, SECOND)):
        world.drop(dump, "a.parquet", number)
        write_bytes(bucket / dump / "a.parquet", (world.root / dump / "a.parquet").read_bytes())
        monkeypatch.setenv("CURRICULUM_HOME", str(tmp_path / f"pod-{number}"))
        made.append(world.make_quickly(inputs=bucket, out=bucket / "dir").manifest)
        assert made[-1].shards == world.make_quickly().manifest.shards
    assert made[0].validation.sha256 == made[1].validation.sha256
    assert (bucket / "dir/editions/latest").read_bytes() == b"2\n"
    assert not world.make_quickly(inputs=bucket, out=bucket / "dir").is_new

    freed = gc(bucket / "dir", keep=1, grace_hours=0)
    assert (freed.editions, freed.store) == ([1], bucket / "dir" / "store")
    assert Shelf(bucket / "dir").numbers() == [2]
    assert len([path for path, _ in files_below(freed.store / "scores")]) == 3
    assert verify(bucket / "dir/editions/2").passed
