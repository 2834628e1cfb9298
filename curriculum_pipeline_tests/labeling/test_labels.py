import csv
import io
import json
import re
from dataclasses import replace

import pytest

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.corrections import apply_corrections, import_corrections
from curriculum_pipeline.labeling.labels import Label, LabelSet
from curriculum_pipeline.labeling.spreadsheet import export_csv
from curriculum_pipeline.labeling.supplied import read_supplied

DOCUMENTS = [
    ("007", '=1+1\n+2;@SUM(A1)\t -3, "café"'),
    ("12e3", "Plain; text,\r\nin two lines."),
    ("c", "Refused."),
]


@pytest.fixture
def labels(rubric):
    return LabelSet(rubric, "m", {"007": Label(2, 1, "=menu"), "12e3": Label(7, 0, "clear")}, {"c": "refused"})


@pytest.fixture
def rows(labels, tmp_path):
    export_csv(tmp_path / "out.csv", DOCUMENTS, labels)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def correct(labels, tmp_path):
    def run(rows, labels=labels, encoding="utf-8", above="", **dialect):
        text = io.StringIO()
        csv.writer(text, **dialect).writerows(rows)
        (tmp_path / "in.csv").write_bytes((above + text.getvalue()).encode(encoding))
        import_corrections(tmp_path / "in.csv", DOCUMENTS, labels, tmp_path / "new" / "corrections.jsonl")
        return apply_corrections(labels, DOCUMENTS, tmp_path / "new" / "corrections.jsonl")

    return run


def test_labels_survive_their_file_and_another_version_is_refused(labels, tmp_path):
    path = tmp_path / "labels.jsonl"
    labels.save(path)
    assert LabelSet.load(path) == labels
    path.write_bytes(path.read_bytes().replace(b'"version":1', b'"version":2'))
    with pytest.raises(UserError, match="has format 2"):
        LabelSet.load(path)


def test_no_cell_is_a_formula_or_a_mangled_id(rows):
    assert [row[0] for row in rows] == ["id", "doc:007", "doc:12e3", "doc:c"]
    pieces = [piece.strip() for row in rows for cell in row for piece in re.split("[;\t\n]", cell)]
    assert "'=1+1" in pieces and not [piece for piece in pieces if piece.startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    "form",
    [
        {"lineterminator": "\n"},
        {"lineterminator": "\r", "quoting": csv.QUOTE_ALL},
        {"encoding": "utf-8-sig"},
        {"encoding": "cp1252", "delimiter": ";"},
        {"encoding": "utf-16", "delimiter": "\t"},
        {"above": "sep=;\r\nMy labels;;\r\n;;\r\n", "delimiter": ";"},
    ],
)
def test_corrections_come_back_as_spreadsheets_save_them(rows, correct, labels, form):
    rows[0][1] = "Learnability "
    rows[1][1:3] = ["2.00", "TRUE"]
    rows[2][1] = " 4,5"
    rows[3][1:4] = ["9", "FALSCH", "très simple"]
    corrected = correct([row[::-1] for row in [rows[0], *rows[:0:-1], [""] * 6]], **form)
    assert corrected.by_id == {
        "007": labels.by_id["007"],
        "12e3": Label(4.5, 0, "", "corrected"),
        "c": Label(9, 0, "très simple", "corrected"),
    }
    assert not corrected.unlabelled


def test_only_edited_rows_overrule_a_newer_teacher(rows, correct, labels):
    rows[2][1] = "3"
    newer = replace(labels, by_id={"007": Label(5, 0), "12e3": Label(8, 0)})
    assert [label.score for label in correct(rows, newer).by_id.values()] == [5, 3]


def test_corrections_add_up_and_follow_the_text(rows, correct, labels, tmp_path):
    rows[1][2], rows[2][1] = "no", "3"
    correct(rows[:2])
    correct(rows[::2])
    renamed = [("x", DOCUMENTS[0][1]), ("y", DOCUMENTS[1][1]), ("007", "Another text.")]
    found = apply_corrections(replace(labels, by_id={}), renamed, tmp_path / "new" / "corrections.jsonl")
    assert {key: str(label) for key, label in found.by_id.items()} == {
        "x": "score 2, not junk",
        "y": "score 3, not junk",
    }
    with pytest.raises(UserError, match="made for the rubric"):
        apply_corrections(LabelSet(Rubric.load("educational_value"), "m", {}), [], tmp_path / "new/corrections.jsonl")


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        (2, 1, "11", "row 3: `learnability` is '11'"),
        (2, 1, "04-May", "row 3: `learnability` is '04-May'"),
        (3, 2, "yes", "row 4: `learnability` is ''"),
        (2, slice(1, 3), ["", ""], "row 3: the score was erased"),
        (2, 2, "maybe", "row 3: `junk` is 'maybe'"),
        (2, 0, "12000", "row 3: no document has the id '12000'"),
        (2, 0, "doc:007", "row 3: an earlier row"),
        (0, 1, "score", "no header with the columns id, learnability, junk"),
    ],
)
def test_a_faulty_sheet_names_the_place_and_adds_nothing(rows, correct, tmp_path, row, column, cell, message):
    rows[1][1], rows[2][1] = "0", "6"
    rows[row][column] = cell
    with pytest.raises(UserError, match=message):
        correct(rows)
    assert not (tmp_path / "new").exists()


def test_supplied_json_lines_bring_their_texts_and_reasons(rubric, tmp_path):
    records = [{"text": f"Text {n % 22}", "learnability": n % 11, "junk": n == 0, "reason": "why"} for n in range(25)]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, records)))
    documents, labels = read_supplied(tmp_path / "own.jsonl", rubric)
    assert labels.pair(documents)[3] == ("Text 3", Label(3, 0, "why", "supplied"))
    training = labels.for_training(documents)
    assert training.scores.tolist() == list(range(11)) * 2 and training.junk.tolist() == [True] + [False] * 21


@pytest.mark.parametrize("name", ["out.csv", "saved.jsonl"])
def test_exported_and_saved_labels_can_be_supplied(rows, labels, rubric, tmp_path, name):
    labels.save(tmp_path / "saved.jsonl")
    documents, supplied = read_supplied(tmp_path / name, rubric, DOCUMENTS)
    assert documents == DOCUMENTS[:2] and supplied.by_id["007"] == Label(2, 1, "=menu", "supplied")
    with pytest.raises(UserError, match="no document"):
        read_supplied(tmp_path / name, rubric, [("other", "Text.")])
