"""A corpus whose true scores a classifier can learn, and models that judge it."""

import json
import random
from pathlib import Path

from curriculum_pipeline.distillation.folder import Folder
from curriculum_pipeline_tests.labeling.scripted import MODEL, completion, kind, number

GOOD = ["ergo", "quark", "tort", "lemma", "enzyme", "isotope"]
BAD = ["cat", "sun", "ball", "dog", "tree", "milk"]
SMALL = "--teacher-documents 55 --labeler-documents 60 --gepa-rounds 2 --workers 1"


def truth(n):
    return n % 11


def text(n):
    """Rare words score high, which is the opposite of what the bundled classifier has learned."""
    choose = random.Random(n).choice
    words = [choose(GOOD[: truth(n) // 2 + 1] if at < 4 * truth(n) else BAD) for at in range(40)]
    return f"Text number {n}. {' '.join(words)}."


def write_corpus(path, numbers, score=None):
    records = ({"text": text(n)} | ({"label": score(n), "junk": score(n) == 0} if score else {}) for n in numbers)
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def teacher(body):
    if kind(body) == "reflection":
        return completion({"prompt": "Count carefully."})
    score = truth(number(body))
    return completion({"reason": f"because {score}", "score": score, "junk": score == 0})


def pupil(body):
    """Right when told to count, and otherwise backwards."""
    score = truth(number(body))
    score = score if "Count carefully" in body["messages"][0]["content"] else 10 - score
    return completion({"score": score, "junk": score == 0})


def served(role, server):
    return f"--{role} {MODEL} --{role}-url {server.url}"


def folder(model="model"):
    return Folder(Path(model))


def numbers(*splits, model="model"):
    return [int(text.split()[2][:-1]) for _, text in folder(model).sample().documents(*splits)]
