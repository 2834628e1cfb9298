import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curriculum_pipeline import UserError, api
from curriculum_pipeline.loader import Loader
from curriculum_pipeline_tests.corpora import read_bin, write_bin

BATCH = 960


def expected(folder, size=BATCH):
    """What a trainer of llm.c's kind reads: B * T + 1 tokens, and then on by B * T."""
    shards = map(read_bin, sorted(folder.glob("curr_train_*.bin")))
    return [shard[at : at + size + 1] for shard in shards for at in range(0, (len(shard) - 1) // BATCH * BATCH, size)]


def edit_manifest(folder, change):
    content = json.loads((folder / "manifest.json").read_text())
    change(content)
    (folder / "manifest.json").write_text(json.dumps(content))


@settings(max_examples=25)
@given(st.integers(1, 7), st.sampled_from([1, 8, 24]), st.sampled_from([192, 480, BATCH]), st.integers(0, 20))
def test_any_ranks_share_the_same_global_batches_from_any_start(built, world_size, length, size, start):
    ranks = [Loader(built, length, rank=rank, world_size=world_size, batch_tokens=size) for rank in range(world_size)]
    shares = zip(*(loader.batches(start) for loader in ranks), strict=True)
    for number, (batches, tokens) in enumerate(zip(shares, expected(built, size)[start:], strict=True), start):
        assert np.array_equal(np.concatenate([batch.inputs for batch in batches]), tokens[:-1].reshape(-1, length))
        assert np.array_equal(np.concatenate([batch.targets for batch in batches]), tokens[1:].reshape(-1, length))
        assert len({batch.curriculum_stage for batch in batches}) == 1 and batches[-1].number == number
        assert np.mean([batch.weight * batch.inputs.mean() for batch in batches]) == pytest.approx(tokens[:-1].mean())


def test_a_batch_has_the_stage_of_the_document_at_its_middle(built):
    loader, stages = Loader(built, 8, batch_tokens=96), []
    step = None
    for shard in loader.manifest.shards:
        order = pq.read_table(built / shard.order.file).to_pydict()
        starts = dict(zip(order["offset"], order["step"], strict=True))
        for at in range(shard.tokens):
            step = starts.get(at, step)
            if at % 96 == 48 and at < shard.batches * BATCH:
                stages.append(loader.manifest.steps[step].curriculum_stage)
    assert [batch.curriculum_stage for batch in loader] == stages
    assert list(dict.fromkeys(stages)) == ["easy_first", "catch_up", "plain"]


def test_resuming_reads_nothing_that_came_before(copy):
    loader, last = Loader(copy, 8), expected(copy)[-1]
    for shard in loader.manifest.shards[:-1]:
        (copy / shard.file).unlink()
    (batch,) = loader.batches(len(loader) - 1)
    assert np.array_equal(batch.inputs.ravel(), last[:-1]) and not list(loader.batches(len(loader)))
    with pytest.raises(UserError, match="cannot start at"):
        loader.batches(len(loader) + 1)


def test_validation_takes_any_batch_size(built):
    tokens, batches = (
        read_bin(built / "curr_val_000000.bin"),
        list(Loader(built, 7, batch_tokens=70, split="validation")),
    )
    assert np.array_equal(
        np.concatenate([b.targets for b in batches]).ravel(), tokens[1 : 1 + (len(tokens) - 1) // 70 * 70]
    )


def test_32_bit_tokens_keep_their_values(built, copy):
    for path in copy.glob("*.bin"):
        write_bin(path, read_bin(path).astype(np.uint32) + 100_000, 20240801, 7, "<u4")
    with pytest.raises(UserError, match=r"uint32 tokens, and the manifest says .* uint16"):
        Loader(copy, 8)
    edit_manifest(copy, lambda content: content["tokenizer"].update(dtype="uint32"))
    for wide, narrow in zip(Loader(copy, 8), Loader(built, 8), strict=True):
        assert np.array_equal(wide.inputs, narrow.inputs + 100_000)


def test_a_build_of_the_first_release_opens():
    loader = Loader(Path(__file__).parents[1] / "shards" / "format-1", 1, checksums=True)
    assert len(list(loader)) == loader.manifest.batches


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "cannot read it"),
        (lambda path: path.write_bytes(path.read_bytes()[:-2]), "cut short"),
        (lambda path: write_bin(path, read_bin(path)[:-1]), "the manifest says"),
    ],
)
def test_a_bad_last_shard_is_found_on_opening(copy, harm, message):
    harm(copy / "curr_train_000009.bin")
    with pytest.raises(UserError, match=f"curr_train_000009.bin: .*{message}"):
        Loader(copy, 8)


def test_changed_tokens_are_never_served(copy):
    opened, path = Loader(copy, 8), copy / "curr_train_000003.bin"
    os.utime(write_bin(path, read_bin(path)[::-1]), (0, 0))
    with pytest.raises(UserError, match=r"000003\.bin: changed after"):
        list(opened)
    with pytest.raises(UserError, match=r"000003\.bin: damaged"):
        list(Loader(copy, 8, checksums=True))


def test_a_checkpoint_fits_only_its_own_build(built, copy):
    key = Loader(built, 8).key
    assert Loader(copy, 24, rank=1, world_size=2, key=key).key == key
    edit_manifest(copy, lambda content: content.update(stream_key="other"))
    for folder, size in ((copy, BATCH), (built, 480)):
        with pytest.raises(UserError, match="another build"):
            Loader(folder, 8, batch_tokens=size, key=key)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence_length": 7}, "not a whole number of sequences"),
        ({"batch_tokens": 1920}, "would skip tokens"),
        ({"batch_tokens": 0}, "Choose a divisor"),
        ({"rank": 2, "world_size": 2}, "`rank` must be"),
        ({"world_size": 121}, "too few for 121 ranks"),
        ({"split": "test"}, "`train` or `validation`"),
        ({"split": "validation", "batch_tokens": 80_000}, "lower `batch_tokens`"),
        ({"folder": "nowhere"}, "not a finished build"),
        ({"folder": "s3://bucket/build"}, "local folder"),
    ],
)
def test_what_cannot_work_is_refused(built, options, message):
    with pytest.raises(UserError, match=message):
        Loader(**{"folder": built, "sequence_length": 8} | options)


def test_a_worker_is_not_sent_the_tokens(built):
    loader = Loader(built, 8)
    before, batch = len(pickle.dumps(loader)), loader[0]
    assert len(pickle.dumps(loader)) == before
    assert np.array_equal(pickle.loads(pickle.dumps(loader))[0].inputs, batch.inputs)


def test_importing_it_loads_nothing_heavy():
    code = "import sys, curriculum_pipeline.loader; print({'torch', 'numba', 'dagster', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_another_format_is_refused(tmp_path):
    api.build("sample:", tmp_path, format="megatron", steps=3, workers=1)
    with pytest.raises(UserError, match=r"holds megatron shards.*--format llmc"):
        Loader(tmp_path, 8)
