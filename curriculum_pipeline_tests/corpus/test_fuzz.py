"""Seeded mutations of every file that is read give a result or a `UserError`. `FUZZ_ROUNDS=50` tries far more."""

import json
import os
import pickle
import random
import shutil
from contextlib import suppress
from pathlib import Path

import fasttext
import numpy as np
import orjson
import pytest
import safetensors.numpy
from safetensors import safe_open

import curriculum_pipeline as cp
from curriculum_pipeline.classifier import model as models
from curriculum_pipeline.classifier.fasttext_file import labels_in
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.signals import measure
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.corpus.reading import SKIPPING, batches, write

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))
BUILD = Path(__file__).parents[1] / "shards" / "format-1"
TEXTS = ["One day.", 'Zwei, "drei"\nvier \U0001f600', "", "Five. " * 9] * 3
ODD_BYTES = [b"\0", b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff" * 8, b"\n", b'"', b"[", b"9" * 20]
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**63, -0.5, 1e308, "", "x", "../x", "\0", [], [[]], {}, {"a": None}]


def mutated(content, rng, within=None):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(content), within or len(content)) or 1)
        odd = rng.choice([rng.choice(ODD_BYTES), rng.randbytes(1)])
        span, new = rng.choice([(len(odd), odd)] * 6 + [(0, odd), (rng.randint(1, 40), b""), (len(content), b"")])
        content[at : at + span] = new
    return bytes(content)


def reshaped(value, rng):
    """Still JSON, with one value replaced or gone."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.03:
        return rng.choice(ODD_VALUES)
    value = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = reshaped(value[key], rng)
    return value


def fuzz(count, attempt):
    faults, refused = {}, 0
    for seed in range(count * ROUNDS):
        try:
            attempt(random.Random(seed))
        except cp.UserError:
            refused += 1
        except Exception as error:
            faults.setdefault(repr(error)[:60], seed)
    assert not faults
    assert refused


@pytest.mark.parametrize("name", ["a.bin", "a.jsonl", "a.json", "a.csv", "a.wet", "a.arrow", "a.feather", "a.parquet"])
def test_a_corpus(tmp_path, name):
    content = (path := write(tmp_path / name, TEXTS)).read_bytes()
    head = 1024 * (name == "a.bin")

    def attempt(rng):
        spoilt = content[:head] + mutated(content[head:], rng)
        path.write_bytes(mutated(content, rng, 12) if rng.random() < 0.1 else spoilt)
        for batch in batches(path, reading=SKIPPING):
            if batch.tokens is None:
                assert [text.encode() for text in batch.texts.texts()] == list(map(bytes, batch.texts.views()))
        batches(path)

    fuzz(100, attempt)


def test_a_parquet_index_that_would_make_pyarrow_abort(tmp_path):
    content = (path := write(tmp_path / "a.parquet", TEXTS)).read_bytes()
    optional, required = b"\x25\x02\x18\x04text", b"\x25\x00\x18\x04text"
    path.write_bytes(content.replace(optional, required))
    with pytest.raises(cp.UserError, match="damaged"):
        batches(path)


def test_a_sidecar(tmp_path):
    cp.score(corpus := write(tmp_path / "a.jsonl", TEXTS[:4]), path := tmp_path / "s.jsonl")
    content = path.read_bytes()
    rows = list(map(json.loads, content.splitlines()))

    def attempt(rng):
        lines = [reshaped(row, rng) if rng.random() < 0.4 else row for row in rows]
        path.write_bytes(mutated(content, rng) if rng.random() < 0.3 else "\n".join(map(json.dumps, lines)).encode())
        done = cp.filter(corpus, tmp_path / "out.jsonl", scores=path, top=0.5)
        assert 0 <= done.kept_tokens <= done.tokens

    fuzz(100, attempt)


def test_a_manifest(tmp_path):
    path = shutil.copytree(BUILD, tmp_path / "build") / "manifest.json"
    content = path.read_bytes()

    def attempt(rng):
        reshape = rng.random() < 0.8
        path.write_bytes(json.dumps(reshaped(json.loads(content), rng)).encode() if reshape else mutated(content, rng))
        cp.verify(path.parent)

    fuzz(40, attempt)


def test_a_model(tmp_path):
    """With a fitting checksum too, or that would refuse nearly all of them."""
    path, content, texts = tmp_path / "model", models.BUNDLED.read_bytes(), Ragged.from_texts(TEXTS[:2])
    with safe_open(models.BUNDLED, "np") as stored:
        header, sound = json.loads(stored.metadata()[models.FORMAT]), safetensors.numpy.load(content)
    tokens, signals = models.Classifier.load(models.BUNDLED).tokenizer.encode(texts), measure(texts)

    def attempt(rng):
        about, tensors, name = header["about"], dict(sound), rng.choice(sorted(sound))
        if (way := rng.random()) < 0.3:
            about = reshaped(about, rng)
        else:
            tensor = tensors[name]
            scrambled = np.frombuffer(
                mutated(tensor.tobytes(), rng, 40).ljust(tensor.nbytes), tensor.dtype, tensor.size
            )
            odd = [tensor[:0], tensor[:-1], tensor.ravel(), tensor * 0, scrambled.reshape(tensor.shape)]
            tensors[name] = np.ascontiguousarray(rng.choice(odd))
        signed = header | {"about": about, "checksum": models._checksum(about, tensors)}
        saved = safetensors.numpy.save(tensors, {models.FORMAT: orjson.dumps(signed).decode()})
        path.write_bytes(saved if way < 0.8 else mutated(content, rng, 6000))
        assert np.isfinite(models.Classifier.load(path).predict(tokens, signals)[0]).all()

    fuzz(20, attempt)


def test_a_fasttext_file(tmp_path):
    (tmp_path / "lines").write_text("__label__a one two\n__label__b three\n")
    path = tmp_path / "model.bin"
    fasttext.train_supervised(str(tmp_path / "lines"), dim=2, thread=1, verbose=0, epoch=0).save_model(str(path))
    content = path.read_bytes()

    def attempt(rng):
        path.write_bytes(mutated(content, rng))
        labels_in(path)

    fuzz(200, attempt)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_a_model_a_manifest_or_a_rubric_runs_no_code_from_it(tmp_path):
    mark, folder = tmp_path / "ran", shutil.copytree(BUILD, tmp_path / "build")
    corpus, path = corpora.write_jsonl(tmp_path / "a.jsonl", TEXTS), folder / "manifest.json"
    manifest = json.loads(path.read_bytes())
    tagged = f"name: !!python/object/apply:builtins.open ['{mark}', w]".encode()
    for payload in (pickle.dumps(Touch(mark)), tagged):
        path.write_bytes(payload)
        for load in (
            lambda: cp.score(corpus, tmp_path / "s.jsonl", model=path),
            lambda: cp.train(corpus, tmp_path / "model", rubric=str(path)),
            lambda: Manifest.load(folder),
        ):
            with pytest.raises(cp.UserError, match=r"manifest\.json"):
                load()
    # A manifest may name the user's function as its signal.
    (tmp_path / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    manifest["signal"] = manifest["settings"]["signal"] = f"{tmp_path}/own.py:ease:high"
    path.write_text(json.dumps(manifest))
    assert cp.verify(folder).passed
    with suppress(cp.UserError):
        cp.build(corpus, folder)
    assert not mark.exists()
    pickle.loads(pickle.dumps(Touch(mark)))
    assert mark.exists()
