"""How large a document may be, and how far a file may expand. Real corpora stay well below both."""

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Place

DOCUMENT_BYTES = 100_000_000
# A file that expands to more than `FREE_BYTES` may expand at most `RATIO` times. Text expands 3 to 10 times.
FREE_BYTES, RATIO = 1_000_000_000, 500
BLOCK_BYTES = 2**31  # Of a compressed Arrow batch. Parquet's format gives its pages the same limit.
ROW_BYTES = 250  # What even an empty document costs to keep.


def too_long() -> str:
    return f"is over the limit of {DOCUMENT_BYTES / 1e6:g} MB for one document. Split it."


def check_expansion(path: Place, expanded: int, stored: int) -> None:
    if expanded > max(FREE_BYTES, RATIO * stored):
        raise _overblown(path)


def check_block(path: Place, expanded: int, stored: int, rows: int) -> None:
    """Before decoding what can only be decoded whole."""
    if expanded > 2 * DOCUMENT_BYTES * max(rows, 1):
        raise UserError(f"{path}: holds a row that {too_long()}")
    if expanded > max(2 * DOCUMENT_BYTES, RATIO * stored):
        raise _overblown(path)


def _overblown(path: Place) -> UserError:
    return UserError(
        f"{path}: expands over the limit of {RATIO} times its size, which real text does not. "
        "If it is meant to, save it as plain JSONL."
    )
