import ast
import io
import sysconfig
import tokenize
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from radon.complexity import add_inner_blocks, cc_visit

from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals.code import code_complexity

LIBRARY = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[::3]
SILENT = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER}
BRANCHY = """\
def sign(x):  # A comment.
    if x > 0:
        for _ in range(x):
            print("a # b")
    elif x < 0:
        return -1
    elif x:
        return 0
"""


def measured(*texts):
    return code_complexity(Ragged.from_texts(texts)).T


def test_the_parts_and_the_formula():
    assert measured(BRANCHY)[0] == pytest.approx([5 + 3 + 36**0.5 / 4, 5, 3, 36])


@pytest.mark.parametrize(
    "text", ["x = 1", "print('hi')", "\ufeffimport os\r\n", "a, b = 1, 2", "n: int = 3", "@d\ndef f(): ..."]
)
def test_a_snippet_is_code(text):
    assert measured(text)[0, 0] < 10


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Note: this",
        "# A heading\n\nWord",
        "import duties rose last year",
        "def broken(:",
        "x = 1\0",
        "x = " + "(" * 5000 + ")" * 5000,
        "x = " + "-" * 100_000 + "1",
        "x = 1" + " + 1" * 100_000,
        "".join(f"{' ' * depth}if x:\n" for depth in range(500)) + " " * 500 + "pass",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_prose_and_code_that_cannot_be_parsed_are_null(text):
    assert np.isnan(measured(text, "x = 1")[0]).all()


def test_the_standard_library():
    sources = [path.read_text(encoding="utf-8") for path in LIBRARY]
    results = measured(*sources)
    assert np.mean(~np.isnan(results[:, 0])) > 0.95
    assert np.nanmin(results[:, 0]) < 10 < 25 < np.nanmax(results[:, 0])
    for source, (_, cyclomatic, _, tokens) in zip(sources, results, strict=True):
        if not np.isnan(tokens):
            assert all(
                block.complexity <= cyclomatic for block in add_inner_blocks(cc_visit(source)) if block.letter != "C"
            )
            # From Python 3.12 on, tokenize splits an f-string.
            if not any(isinstance(node, ast.JoinedStr) for node in ast.walk(ast.parse(source))):
                assert tokens == sum(
                    t.type not in SILENT for t in tokenize.generate_tokens(io.StringIO(source).readline)
                )


def test_prose_is_hardly_ever_parsed(shared, monkeypatch):
    texts = pq.read_table(shared / "fineweb" / "native-1k.parquet")["text"].to_pylist()
    parsed = []
    monkeypatch.setattr("curriculum_pipeline.signals.code._parts", parsed.append)
    measured(*texts)
    assert len(parsed) < 20
    monkeypatch.undo()
    assert np.isnan(measured(*texts)).all()
