"""The tokenizer of an output, from the folder alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import orjson
import tokenizers
import xxhash
import zstandard
from safetensors import safe_open

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import TOKENIZER, Manifest
from curriculum_pipeline.storage import Place


class NoTokenizer(UserError):
    """The tokens can be read, but not turned into text."""


@cache
def bundled_definition() -> bytes:
    """Loading the whole classifier for this would take a quarter of a second longer."""
    with safe_open(Path(str(files("curriculum_pipeline") / "classifier" / "learnability.safetensors")), "np") as model:
        return zstandard.decompress(model.get_tensor("tokenizer").tobytes())


def definition_of(folder: Place, manifest: Manifest, given: Path | None = None) -> bytes:
    """The `tokenizer.json` that made the shards. `given` is the user's copy."""
    used = manifest.tokenizer
    if given:
        with blame(given, "cannot read the tokenizer", OSError, ValueError):
            definition = (given / "tokenizer.json" if given.is_dir() else given).read_text("utf-8-sig").encode()
        if xxhash.xxh3_64_hexdigest(definition) != used.digest:
            raise UserError(f"{given}: is not the tokenizer that made these shards, which is {used.name}.")
        return definition
    kept = any(entry.file == TOKENIZER for entry in manifest.extras)
    with suppress(FileNotFoundError):
        definition = (folder / TOKENIZER).read_bytes() if kept else bundled_definition()
        if xxhash.xxh3_64_hexdigest(definition) == used.digest:
            return definition
    cause = f"its {TOKENIZER} is missing or damaged" if kept else "it holds no copy of its tokenizer"
    raise NoTokenizer(f"{folder}: {cause}. For the text, give the tokenizer.json of {used.name} with --tokenizer.")


def decoder(definition: bytes) -> Callable[[Sequence[int]], str]:
    spec = orjson.loads(definition)
    if "merges" in spec["model"]:  # They take most of the time to load, and only encoding needs them.
        spec["model"]["merges"] = []
    tokenizer = tokenizers.Tokenizer.from_str(orjson.dumps(spec).decode())
    return lambda ids: tokenizer.decode(ids, skip_special_tokens=False)
