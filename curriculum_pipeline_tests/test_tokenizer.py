import json

import numpy as np
import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline import UserError, build, verify
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.tokenizer import Tokenizer
from curriculum_pipeline_tests import corpora

GPT2 = Classifier.load(BUNDLED).tokenizer
TRICKY = ["A <|endoftext|> b", "a</s>b </s>", "__label__3 [SEP] x", "</s>"]


def trained(kind):
    """A small tokenizer of each family, whose special tokens are in its vocabulary too."""
    models, trainers, pre = tokenizers.models, tokenizers.trainers, tokenizers.pre_tokenizers
    model, trainer, splitter, options = {
        "bytes": (
            models.BPE(),
            trainers.BpeTrainer,
            pre.ByteLevel(False),
            {"initial_alphabet": pre.ByteLevel.alphabet()},
        ),
        "unigram": (models.Unigram(), trainers.UnigramTrainer, pre.Metaspace(), {"unk_token": "<unk>"}),
        "wordpiece": (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer, pre.WhitespaceSplit(), {}),
    }[kind]
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(
        corpora.SAMPLE[:40], trainer(vocab_size=900, special_tokens=["<unk>", "</s>"], **options)
    )
    return tokenizer


@given(st.lists(st.text() | st.sampled_from(TRICKY + corpora.SAMPLE[:20]), max_size=4))
def test_gpt2_gives_hugging_faces_ids_and_the_text_back(texts):
    tokens = GPT2.encode(Ragged.from_texts(texts))
    assert [ids.tolist() for ids in tokens] == [item.ids for item in corpora.gpt2().encode_batch(texts)]
    assert GPT2.decode(tokens).texts() == texts
    assert corpora.EOT not in tokens.values


@pytest.mark.parametrize("kind", ["bytes", "unigram", "wordpiece"])
def test_any_tokenizer_keeps_its_ids_and_takes_special_spellings_as_text(kind):
    reference = trained(kind)
    reference.add_tokens(["the cat"])
    reference.enable_truncation(8)
    ours = Tokenizer(kind, saved := reference.to_str())
    reference = type(reference).from_str(saved)  # Reading rounds a unigram's scores, which can break a tie otherwise.
    reference.no_truncation()
    texts = [*corpora.SAMPLE[:30], "I saw the cat."]
    assert [ids.tolist() for ids in ours.encode(Ragged.from_texts(texts))] == [reference.encode(t).ids for t in texts]
    assert ours.end_of_text == reference.token_to_id("</s>")
    assert ours.end_of_text not in ours.encode(Ragged.from_texts(TRICKY)).values


def test_a_large_vocabulary_is_written_in_32_bits_and_read_back(tmp_path):
    spec = json.loads(GPT2.definition)
    spec["model"]["vocab"] = {piece: index + 50257 for piece, index in spec["model"]["vocab"].items()}
    spec["model"]["vocab"] |= {f"unused{index}": index for index in range(50257)}
    spec["added_tokens"][0]["id"] += 50257
    (tmp_path / "wide.json").write_text(json.dumps(spec))
    wide, narrow, back = (tmp_path / name for name in ("wide", "narrow", "back"))
    build("sample:", wide, tokenizer=str(tmp_path / "wide.json"))
    build("sample:", narrow)
    assert verify(wide).passed
    assert np.array_equal(corpora.stream(wide), corpora.stream(narrow).astype(np.uint32) + 50257)

    with pytest.raises(UserError, match=r"32-bit tokens.*--input-tokenizer"):
        build(wide / "*.bin", back)
    build(wide / "*.bin", back, input_tokenizer=str(tmp_path / "wide.json"), tokenizer="gpt2")
    assert sorted(corpora.decoded(back)) == sorted(corpora.SAMPLE)


def test_signals_do_not_depend_on_the_tokenizer(tmp_path, curriculum):
    trained("unigram").save(str(tmp_path / "tokenizer.json"))
    curriculum("score", "sample:", "--out", tmp_path / "a.jsonl")
    curriculum("score", "sample:", "--out", tmp_path / "b.jsonl", "--tokenizer", tmp_path / "tokenizer.json")
    a, b = ([json.loads(line) for line in (tmp_path / name).open()] for name in ("a.jsonl", "b.jsonl"))
    assert [row.pop("tokens") for row in a] != [row.pop("tokens") for row in b]
    assert a == b
