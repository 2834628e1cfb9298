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
    """It leaves the model unloaded, which takes over a second for a large one and serves only encoding."""
    spec = orjson.loads(definition)
    vocabulary = spec["model"]["vocab"]
    if isinstance(vocabulary, list):
        pieces = {index: piece for index, (piece, _) in enumerate(vocabulary)}
    else:
        pieces = {index: piece for piece, index in vocabulary.items()}
    pieces |= {token["id"]: token["content"] for token in spec.get("added_tokens", ())}
    bare = {"model": {"type": "WordLevel", "vocab": {}, "unk_token": ""}, "decoder": spec.get("decoder")}
    own = tokenizers.Tokenizer.from_str(orjson.dumps(bare).decode()).decoder
    join = own.decode if own else " ".join
    return lambda ids: join([pieces.get(index, "\ufffd") for index in ids])
