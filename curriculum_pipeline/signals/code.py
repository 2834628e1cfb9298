"""The complexity of a Python document. Low is easy.

Parsing is a hundred times slower than the other measures, so only a text that opens as Python does is parsed.
"""

import ast
import re
import warnings
from typing import Any

import numpy as np

from curriculum_pipeline.ragged import Array, Ragged

CODE_MEASURES = ("code_om", "code_cyclomatic", "code_nesting", "code_tokens")
MOST_BYTES = 1_000_000
OPENING_BYTES = 400
OPENING = re.compile(
    rb"""(?:\xef\xbb\xbf)?\s*+(?:#|@\w|[rRuU]?(?:"{3}|'{3})|["'].*["']\s*\n(?:import|from|def|class|#|\w+ =)"""
    rb"|import [\w.]+\s*(?:$|[\r\n,;#]|as )|from [\w.]+ import\b|assert\b"
    rb"|(?:def|class|async|if|for|while|try|with)\b(?:[^\n.:]|\.\w)*(?::|[(\[,\\]\r?\n)"
    rb"|[A-Za-z_][\w.]*+(?:[(\[]|(?:, *\w+)*+(?::[\w.\[\], |]++)? *+[-+*]?=))"
)
TOKEN = re.compile(
    r"#[^\n]*|\\\r?\n|("
    r"""[A-Za-z]{0,2}(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*')"""
    r"|\.?\d(?:[eE][-+]|[\w.])*|\w+|\.\.\.|->|(?:\*\*|//|<<|>>|[-+*/%&|^@<>=!:])=?|\S)",
    re.DOTALL,
)
BLOCKS = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.Try, ast.TryStar, ast.With, ast.AsyncWith, ast.Match)
SIMPLE = {ast.Expr, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Return, ast.Raise, ast.Import, ast.ImportFrom}
BRANCH = re.compile(rb"(?:if|or|and)\b")  # And `for`. No expression branches without one.
SHALLOW_BYTES = 200  # A longer statement may nest too deep for radon, which makes its measures null.
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def code_complexity(texts: Ragged) -> Array:
    """A row for each of `CODE_MEASURES`."""
    results = np.full((len(CODE_MEASURES), len(texts)), np.nan, np.float32)
    for row, source in enumerate(texts.views()):
        if OPENING.match(source, 0, OPENING_BYTES) and len(source) <= MOST_BYTES and (parts := _parts(bytes(source))):
            cyclomatic, nesting, tokens = parts
            results[:, row] = cyclomatic + nesting + tokens**0.5 / 4, *parts
    return results


def _parts(source: bytes) -> tuple[int, int, int] | None:
    try:
        text = source.decode("utf-8-sig")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, feature_version=(3, 11))
        if all(map(_could_be_prose, tree.body)):
            return None
        nesting, tokens = _prune(tree, source.splitlines()), TOKEN.findall(text)
        return _cyclomatic(tree), nesting, len(tokens) - tokens.count("")
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The last two: it nests absurdly deep.
        return None


def _could_be_prose(statement: ast.stmt) -> bool:
    """Such as a heading, a quotation or `Note: this`."""
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call)
    return isinstance(statement, ast.AnnAssign) and statement.value is None


def _cyclomatic(tree: ast.Module) -> int:
    """That of the hardest function or method, or of the module's own statements."""
    from radon.visitors import ComplexityVisitor

    visitor = ComplexityVisitor.from_ast(tree)
    hardest, blocks = visitor.complexity, [*visitor.functions, *visitor.classes]
    for block in blocks:
        if hasattr(block, "methods"):
            blocks += [*block.methods, *block.inner_classes]
        else:
            hardest = max(hardest, block.complexity)
            blocks += block.closures
    return hardest


def _prune(tree: ast.Module, lines: list[bytes]) -> int:
    """Give the deepest nesting, and drop the statements that cannot branch, on which radon spends most of its time."""

    def matters(node: Any) -> bool:
        if type(node) not in SIMPLE:
            return True
        spelling = b" ".join(lines[node.lineno - 1 : node.end_lineno])
        return len(spelling) > SHALLOW_BYTES or bool(BRANCH.search(spelling))

    deepest = 0
    nodes: list[tuple[Any, int]] = [(tree, 0)]
    for node, depth in nodes:
        inside = depth + isinstance(node, BLOCKS + DEFINITIONS)
        deepest = max(deepest, inside)
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            if children := getattr(node, field, None):
                children[:] = list(filter(matters, children)) or [ast.Pass()]  # An `else` counts, however plain.
                for child in children:
                    is_elif = field == "orelse" and isinstance(child, ast.If) and child.col_offset == node.col_offset
                    nodes.append((child, depth if is_elif else inside))
    return deepest
