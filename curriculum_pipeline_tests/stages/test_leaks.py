"""Copies are planted, and the build must leave out those and nothing else."""

import json
import random

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline import build, verify
from curriculum_pipeline.corpus.grams import grams_of
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals.words import words_of
from curriculum_pipeline_tests import corpora

LONG = [text for text in corpora.SAMPLE if sum(map(str.isalpha, text.split())) > 70]


def one_word_in(spacing, text):
    return " ".join("altered" if at % spacing == spacing // 2 else word for at, word in enumerate(text.split()))


EDITS = {
    "exact": lambda text: text,
    "case": str.upper,
    "spacing": lambda text: "  " + " \n".join(text.split()),
    "punctuation": lambda text: text.replace(",", "").replace("'", "’"),
    "header": lambda text: f"Home | News | Contact us\nReposted on 3 May with permission\n{text}\nShare this page",
    "excerpt": lambda text: text[len(text) // 4 :],
    "words": lambda text: one_word_in(50, text),
}


def left_out(folder):
    return dict(pl.read_parquet(folder / "scores").filter(split="contaminated")["doc_id", "match"].rows())


def write(path, documents, field="text"):
    path.write_text("".join(json.dumps({"id": name, field: text}) + "\n" for name, text in documents.items()))
    return path


def planted(validation):
    return {f"{edit} {name}": change(text) for edit, change in EDITS.items() for name, text in validation.items()}


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=20), max_size=4), st.integers(1, 13))
def test_grams_are_equal_exactly_where_their_words_are(documents, size):
    runs = [tuple(words[at : at + size]) for words in documents if words for at in range(max(len(words) - size + 1, 1))]
    grams = grams_of(words_of(Ragged.from_texts(map(" ".join, documents))).hashes, size).values.tolist()
    assert len(set(runs)) == len(set(grams)) == len(set(zip(runs, grams, strict=True)))


def test_edited_copies_of_the_users_set_are_left_out_with_their_match(tmp_path):
    validation = {f"v{row}": text for row, text in enumerate(LONG[:30])}
    clean = {f"clean{row}": text for row, text in enumerate(LONG[30:])}
    clean["quotes a little"] = LONG[0][:150] + " " + LONG[-1]
    corpus = write(tmp_path / "a.jsonl", clean | planted(validation))
    build(corpus, tmp_path / "out", val=write(tmp_path / "v.jsonl", validation))
    assert left_out(tmp_path / "out") == {name: name.split()[1] for name in planted(validation)}
    assert sorted(corpora.decoded(tmp_path / "out")) == sorted(clean.values())
    assert verify(tmp_path / "out").passed

    build(corpus, tmp_path / "kept", val=tmp_path / "v.jsonl", keep_near_copies=True)
    assert set(left_out(tmp_path / "kept")) == {n for n, t in planted(validation).items() if t in validation.values()}


def test_the_hold_out_is_guarded_too(tmp_path):
    twins = {f"{row} {case.__name__}": case(text) for row, text in enumerate(LONG) for case in (str.lower, str.upper)}
    build(write(tmp_path / "a.jsonl", twins), tmp_path / "out", holdout=0.1)
    training, held = (corpora.decoded(tmp_path / "out", kind) for kind in ("train", "val"))
    assert not {text.upper() for text in training} & {text.upper() for text in held}
    assert len(left_out(tmp_path / "out")) > 15
    assert all(name.split()[0] == match.split()[0] for name, match in left_out(tmp_path / "out").items())


def test_shared_boilerplate_alone_does_not_count(tmp_path):
    """Two thirds of every page is the site's, and the validation set has only one such page."""
    pages = [f"{LONG[0]} {LONG[1]} {' '.join(body.split()[:70])}" for body in LONG[2:60]]
    corpus = {str(row): page for row, page in enumerate(pages[1:])} | {"copy": pages[0].upper()}
    build(write(tmp_path / "a.jsonl", corpus), tmp_path / "out", val=write(tmp_path / "v.jsonl", {"v": pages[0]}))
    assert left_out(tmp_path / "out") == {"copy": "v"}


def test_a_much_copied_article_does_not_pass_for_boilerplate(tmp_path):
    rng, article = random.Random(0), " ".join(LONG[:5]).split()
    edited = [" ".join(f"x{rng.random()}" if rng.random() < 0.01 else word for word in article) for _ in range(30)]
    excerpts = [" ".join(article[: len(article) * 4 // 5 - cut]) for cut in range(12)]
    corpus = {str(row): text for row, text in enumerate(edited + excerpts)}
    validation = write(tmp_path / "v.jsonl", {"v": " ".join(article)})
    build(write(tmp_path / "a.jsonl", corpus | {"clean": LONG[9]}), tmp_path / "out", val=validation)
    assert set(left_out(tmp_path / "out")) == set(corpus)


def test_a_document_that_contains_a_benchmark_item_is_left_out(tmp_path, curriculum):
    template = "Answer the following question about everyday science, and give your reasons in one or two short lines: "
    items = {
        "long": template + "why does a metal spoon feel colder than a wooden one in the same kitchen drawer?",
        "short": "Which planet has the most moons?",
        "tiny": "It is",
        "chinese": "长江和黄河哪一条更长，相差多少公里？",
    }
    corpus = {f"clean{row}": text for row, text in enumerate(LONG)} | {
        "has long": f"{LONG[0]}\nQ7. {items['long'].upper()}\n{LONG[1]}",
        "has short": f"{LONG[2]} which planet has the MOST moons {LONG[3]}",
        "in markup": f"{LONG[5]}<p>{items['short']}</p>",
        "has chinese": f"{LONG[6]} 问题{items['chinese']}答案",
        "has the template": f"{template} where do birds sleep? {LONG[4]}",
    }
    flags = ("--decontaminate", write(tmp_path / "b.jsonl", items, "question"), "--decontaminate-field", "question")
    _, said, _ = curriculum(
        "build", write(tmp_path / "a.jsonl", corpus), "--out", tmp_path / "out", "--holdout", 0, *flags
    )
    assert left_out(tmp_path / "out") == {
        "has long": "long",
        "has short": "short",
        "in markup": "short",
        "has chinese": "chinese",
    }
    assert "Left out 4 documents" in said
    assert "1 benchmark items have too few words" in said


def test_recall_and_false_removals_on_real_text(shared, tmp_path):
    texts = [
        text for path in sorted((shared / "fineweb").iterdir()) for text in pq.read_table(path)["text"].to_pylist()
    ]
    random.Random(0).shuffle(texts)
    validation = {f"v{row}": text for row, text in enumerate(texts[:500])}
    others, copies = {str(row): text for row, text in enumerate(texts[500:])}, planted(validation)
    build(write(tmp_path / "a.jsonl", others | copies), tmp_path / "out", val=write(tmp_path / "v.jsonl", validation))
    found = left_out(tmp_path / "out")
    recall = {edit: sum(f"{edit} {name}" in found for name in validation) / 500 for edit in EDITS}
    false = len(set(found) & set(others))
    print(f"Recall of {len(copies)} copies: {recall}. Other documents removed: {false} of {len(others)}.")
    assert min(recall.values()) >= 0.99
    assert false < 0.001 * len(others)


@pytest.mark.parametrize("flag", ["--val", "--decontaminate"])
def test_no_file_that_must_stay_out_is_passed_over(tmp_path, curriculum, flag):
    corpora.write_jsonl(tmp_path / "items/a.jsonl", ["One item."])
    (tmp_path / "items/README.md").write_text("A note.")
    (tmp_path / "items/b.csv").write_text("text\nAnother item.\n")
    status, _, error = curriculum("build", "sample:", "--out", tmp_path / "out", flag, tmp_path / "items")
    assert (status, "b.csv: is in another format" in error) == (1, True)
