import gzip
import json

import polars as pl
import pytest
import zstandard

from curriculum_pipeline.classifier.label_files import choose_rubric
from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.errors import UserError

ROWS = [{"text": f"Text {number}.", "learnability": number % 11, "junk": number < 3} for number in range(24)]


def write(path, rows):
    compress = {".gz": gzip.compress, ".zst": zstandard.compress}.get(path.suffix, bytes)
    path.write_bytes(compress("".join(json.dumps(row) + "\n" for row in rows).encode()))
    return path


def test_files_of_any_compression_are_joined_in_order(tmp_path, rubric):
    names = ["a.jsonl", "b.jsonl.gz", "c.jsonl.zst"]
    labels = read_labels([write(tmp_path / name, ROWS[8 * at : 8 * at + 8]) for at, name in enumerate(names)], rubric)
    assert labels.texts == [row["text"] for row in ROWS]
    assert labels.scores.tolist() == [row["learnability"] for row in ROWS]
    assert labels.junk.tolist() == [row["junk"] for row in ROWS]
    assert labels.sources is None


def test_scores_may_be_spelled_in_several_ways_and_junk_left_out(tmp_path, rubric):
    spellings = [3, 3.0, "3", "__label__3", 2.5] * 4
    rows = [{"body": f"{at} \ud800", "label": score, "source": "web"} for at, score in enumerate(spellings)]
    labels = read_labels([write(tmp_path / "a.jsonl", rows)], rubric, "body")
    assert labels.scores.tolist() == [3, 3, 3, 3, 2.5] * 4
    assert labels.junk is None
    assert labels.sources == ["web"] * 20
    assert labels.texts[0] == "0 \ufffd"


def test_labels_from_a_spreadsheet_a_json_array_or_arrow(tmp_path):
    cells = (f"{row['text']};{row['learnability']},0;{'TRUE' if row['junk'] else 'no'}" for row in ROWS)
    (tmp_path / "a.csv").write_text("\r\n".join(["Text;Learnability;Junk", *cells, ";;"]), "utf-8-sig")
    (tmp_path / "a.json").write_text(json.dumps(ROWS, indent=2))
    pl.DataFrame(ROWS).write_ipc(tmp_path / "a.arrow")
    for path in tmp_path.iterdir():
        labels = read_labels([path], choose_rubric([path])[0])
        assert list(zip(labels.texts, labels.scores, labels.junk, strict=True)) == [tuple(row.values()) for row in ROWS]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"learnability": 1, "junk": False}, "has no `text`"),
        ({"text": "x", "junk": False}, "has no score"),
        ({"text": "x", "learnability": 1}, "has no `junk`"),
        (ROWS[0] | {"text": None}, "`text` is None, not text"),
        (ROWS[0] | {"junk": "maybe"}, "`junk` is 'maybe'"),
        *((ROWS[0] | {"learnability": bad}, "from 0 to 10") for bad in (11, -1, "high", None, True, float("nan"))),
    ],
)
def test_a_bad_line_is_named(tmp_path, rubric, row, message):
    with pytest.raises(UserError, match=rf"a\.jsonl, line 25: .*{message}"):
        read_labels([write(tmp_path / "a.jsonl", [*ROWS, row])], rubric)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "at least 20"),
        (ROWS[:10] * 5, "there are 10"),
        ([row | {"learnability": 4} for row in ROWS], "every document has the score 4"),
    ],
)
def test_labels_that_can_teach_nothing_are_refused(tmp_path, rubric, rows, message):
    with pytest.raises(UserError, match=rf"a\.jsonl: .*{message}"):
        read_labels([write(tmp_path / "a.jsonl", rows)], rubric)
