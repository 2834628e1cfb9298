import copy
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from curriculum_pipeline.classifier import model as model_module
from curriculum_pipeline.classifier.evaluate import agreement
from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.classifier.train import predict_texts
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals import measure

STORY = (
    "Last summer my sister and I went to stay with our grandmother. She lives on a small farm by the river. "
    "Every morning we fed the hens and looked for eggs. Then we helped her make bread. When it was hot, we swam. "
    "I was sad when it was time to go home, but she said that we could come back next year."
)
STATUTE = (
    "(b)(2) Notwithstanding subsection (a)(1)(C), any indemnification obligation arising pursuant to 12 U.S.C. "
    "1821(d)(13) shall be subordinated, pari passu, to the receiver's administrative expenses under Sec. 360.4."
)
LINKS = (
    "Home | Login | Register | Cart\n" + "cheap casino bonus\nfree casino slots online\nbest casino bonus free\n" * 9
)
ODD = ["", " ", "\n" * 500, "a", "!" * 9000, "日本語" * 900, "<|endoftext|> </s> __label__3", STORY * 60]


def test_the_bundled_model_is_small_and_tells_easy_from_hard_from_junk(bundled):
    assert BUNDLED.stat().st_size <= 10_000_000
    assert bundled.tokenizer.name == "gpt2"
    (story, statute, links), junk = predict_texts(bundled, [STORY, STATUTE, LINKS])
    assert story > 7 > 5 > statute > links
    assert (junk > 0.5).tolist() == [False, False, True]


def test_the_bundled_model_is_the_one_that_its_card_describes(bundled, rubric, shared):
    labels = read_labels([shared / "learnability" / "labels.jsonl.gz"], rubric)
    held_out = bundled.card["held_out"]["sources"]["fineweb"]
    assert bundled.rubric == rubric
    assert bundled.card["data"]["documents"] == len(labels)
    assert held_out["spearman"] >= 0.75 and held_out["junk_average_precision"] >= 0.6
    # These are its training documents. A drop here means that the features changed and the model did not.
    assert agreement(labels, *predict_texts(bundled, labels.texts))["mean_absolute_error"] < 0.5


def test_odd_documents_get_scores_in_range(bundled):
    scores, junk = predict_texts(bundled, ODD)
    assert scores.dtype == junk.dtype == np.float32
    assert ((scores >= 0) & (scores <= 10) & (junk >= 0) & (junk <= 1)).all()


def test_an_empty_batch_gives_empty_results(bundled):
    scores, junk = bundled.predict(
        Ragged(np.zeros(0, np.uint16), np.zeros(1, np.int64)), measure(Ragged.from_texts([]))
    )
    assert scores.shape == junk.shape == (0,)


def test_a_score_does_not_depend_on_the_rest_of_the_batch(bundled, invent):
    texts = [STORY, *ODD, LINKS, *invent(60).texts, STATUTE]
    alone = np.hstack([predict_texts(bundled, [text]) for text in texts])
    assert np.array_equal(predict_texts(bundled, texts), alone)
    assert np.array_equal(predict_texts(bundled, texts[::-1]), alone[:, ::-1])


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
@pytest.mark.parametrize("place", [0, 1900])
def test_tokens_of_another_vocabulary_are_refused(bundled, place, dtype):
    values = np.zeros(2000, dtype)
    values[place] = np.iinfo(dtype).max
    with pytest.raises(ValueError, match="tokenizer"):
        bundled.predict(Ragged(values, np.array([0, 2000])), measure(Ragged.from_texts(["x"])))


def test_scoring_imports_no_training_library():
    script = """
import sys
import numpy as np
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals import MEASURES

tokens = Ragged(np.zeros(1, np.uint16), np.array([0, 1]))
Classifier.load(BUNDLED).predict(tokens, dict.fromkeys(MEASURES, np.ones(1)))
# numba imports scipy for itself wherever it is installed, so only the parts that training uses are listed.
print(sorted({"sklearn", "fasttext", "scipy.stats", "scipy.sparse.linalg"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_saving_a_loaded_model_gives_the_same_scores(bundled, tmp_path):
    bundled.save(tmp_path / "new" / "model")
    again = Classifier.load(tmp_path / "new" / "model")
    assert (again.card, again.rubric) == (bundled.card, bundled.rubric)
    assert np.array_equal(predict_texts(again, ODD), predict_texts(bundled, ODD))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: b"a pickle, perhaps",
        lambda content: content[:-1000],
        lambda content: content[:2_000_000] + bytes([content[2_000_000] ^ 1]) + content[2_000_001:],
        lambda content: content.replace(rb"\"high\":10", rb"\"high\":11"),
        lambda content: safetensors.numpy.save({"rows": np.zeros(3)}),
    ],
    ids=["empty", "foreign", "truncated", "flipped bit", "edited rubric", "other safetensors"],
)
def test_a_damaged_or_foreign_file_is_named(tmp_path, spoil):
    (tmp_path / "model").write_bytes(spoil(BUNDLED.read_bytes()))
    with pytest.raises(UserError, match="model: damaged, or not a model"):
        Classifier.load(tmp_path / "model")


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows[:100], lambda rows: rows.astype(np.float16), lambda rows: rows * np.nan]
)
def test_a_table_that_the_kernels_cannot_use_is_refused_despite_its_checksum(bundled, tmp_path, spoil):
    broken = copy.copy(bundled)
    object.__setattr__(broken, "rows", spoil(bundled.rows))
    broken.save(tmp_path / "model")
    with pytest.raises(UserError, match="`rows`"):
        Classifier.load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(bundled, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_module, "VERSION", model_module.VERSION + 1)
        bundled.save(tmp_path / "model")
    with pytest.raises(UserError, match="Upgrade curriculum-pipeline"):
        Classifier.load(tmp_path / "model")


def test_an_unusable_path_is_named(bundled, tmp_path):
    with pytest.raises(UserError, match="absent: no such model file"):
        Classifier.load(tmp_path / "absent")
    with pytest.raises(UserError, match="cannot write the model"):
        bundled.save(tmp_path)
