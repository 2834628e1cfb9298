"""Corpora to build from, and a reader of shards that shares no code with the product's."""

import json
import random
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tokenizers

from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.corpus.files import SAMPLE_FILE

EOT = 50256
SAMPLE = [json.loads(line)["text"] for line in SAMPLE_FILE.read_text(encoding="utf-8").split("\n") if line]


def texts(count, seed=0):
    """Documents of every difficulty and of uneven length. Random words keep them from being copies of each other."""
    rng, fillers = random.Random(seed), " ".join(SAMPLE[:40]).lower().split()

    def varied():
        words = rng.choice(SAMPLE)[: rng.randint(80, 2000)].split(" ")
        return " ".join(f"{rng.choice(fillers)} {word}" if at % 6 == 5 else word for at, word in enumerate(words))

    return [f"{varied()} ({seed}.{number})" for number in range(count)]


def write_jsonl(path, documents, **extra):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text, **extra}) + "\n" for text in documents))
    return path


def write_parquet(path, documents, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    ids = [f"{path.stem}-{row}" for row in range(len(documents))]
    pq.write_table(pa.table({"id": ids, "text": pa.array(documents, pa.string())}), path, **options)
    return path


def write_bin(path, tokens, magic=20240520, version=1, dtype="<u2"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<3i1012x", magic, version, len(tokens)) + np.array(tokens, dtype).tobytes())
    return path


@cache
def gpt2():
    tokenizer = tokenizers.Tokenizer.from_str(Classifier.load(BUNDLED).tokenizer.definition)
    tokenizer.encode_special_tokens = True
    return tokenizer


def stream_of(documents):
    return [token for item in gpt2().encode_batch(documents) for token in (EOT, *item.ids)]


def read_bin(path):
    raw = Path(path).read_bytes()
    magic, version, count = struct.unpack_from("<3i", raw)
    tokens = np.frombuffer(raw, {(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version], offset=1024)
    assert len(tokens) == count
    assert not any(raw[12:1024])
    return tokens


def split(tokens, end_of_text=EOT):
    assert tokens[0] == end_of_text
    return [
        piece[1:].tolist() for piece in np.split(np.asarray(tokens), np.flatnonzero(np.equal(tokens, end_of_text))[1:])
    ]


def stream(folder, kind="train"):
    return np.concatenate([read_bin(path) for path in sorted(folder.glob(f"curr_{kind}_*.bin"))])


def decoded(folder, kind="train"):
    return gpt2().decode_batch(split(stream(folder, kind)), skip_special_tokens=False)


def contents(folder, pattern="**/*"):
    """All but the lineage, whose run ids differ between equal builds."""
    paths = (path for path in folder.glob(pattern) if path.is_file() and path.name != "curr_lineage.json")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
