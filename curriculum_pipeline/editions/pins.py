"""The first edition's classifier and held-out set, as copies that outlive it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus import jsonl, llmc, parquet
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.shards import reading
from curriculum_pipeline.shards.formats import FORMATS
from curriculum_pipeline.shards.manifest import Manifest, sha256
from curriculum_pipeline.shards.texts import NAMES
from curriculum_pipeline.stages.pinned import SHIPPED, Choice
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, home
from curriculum_pipeline.storage.files import remove, write_bytes
from curriculum_pipeline.tokenizer import Tokenizer

# Hidden, so that no build of a folder above them takes the held-out set for training text.
RECORD, TOKENS, TEXTS = "pins.json", ".held-out.bin", ".held-out.jsonl"
WAY_OUT = "Restore it, or choose a new `out`"


class Pins(Record):
    model_file: str
    model_name: str
    tokenizer: str  # Its digest.
    files: dict[str, str]  # Each copy's SHA-256.

    @classmethod
    def of(cls, shelf: Shelf) -> Self:
        if not (pins := cls.find(shelf.pinned(RECORD))):
            raise UserError(f"{shelf.pinned(RECORD)}: not found. {WAY_OUT}.")
        return pins

    def checked(self, shelf: Shelf, name: str) -> Place:
        if not (path := shelf.pinned(name)).is_file() or sha256(path) != self.files[name]:
            raise UserError(f"{path}: is missing or has changed, and every edition needs it. {WAY_OUT}.")
        return path

    def choice(self, shelf: Shelf) -> Choice:
        digest = self.files[self.model_file]
        if digest == sha256(SHIPPED.path):
            return SHIPPED
        if not ((copy := home() / "classifiers" / digest).is_file() and sha256(copy) == digest):
            write_bytes(copy, self.checked(shelf, self.model_file).read_bytes())
        return Choice(copy, self.model_name, "named")

    def settings(self, shelf: Shelf, intake: Intake, choice: Choice) -> BuildSettings:
        """Those of an edition's build."""
        given = intake.build
        model = Path(SHIPPED.name) if choice == SHIPPED else choice.path
        changes: dict[str, Any] = {"out": shelf.edition(intake.edition), "model": model}
        others, _ = discover([*given.decontaminate, *(given.val if intake.edition == 1 else ())], lambda _: False)
        formats = {file.format for file in intake.files} | {source.format for source in others}
        # Decoding and encoding need not give a document's tokens back, so the pinned ones are read wherever possible.
        needs_texts = FORMATS[given.format].holds_text or (_converts(given) and "llmc" in formats)
        if _converts(given) and not needs_texts:
            changes["input_tokenizer"] = given.tokenizer
        if intake.edition > 1 and not {TOKENS, TEXTS} & self.files.keys():
            changes |= {"val": (), "holdout": 0}
        elif intake.edition > 1:
            if (name := TEXTS if needs_texts else TOKENS) not in self.files:
                raise UserError(
                    f"{given.tokenizer}: loses text, so its held-out set cannot be kept beside .bin input of another "
                    "tokenizer. Take those files away, or choose a new `out`."
                )
            changes |= {"val": (self.checked(shelf, name),), "holdout": None}
        return given.model_copy(update=changes)


def pin_classifier(shelf: Shelf, settings: BuildSettings) -> None:
    """Even the bundled one, which an upgrade may replace."""
    tools = Tools(settings)
    name, earlier = f"classifier-{tools.classifier_digest}", Pins.find(shelf.pinned(RECORD))
    with blame(tools.choice.path, "cannot copy it", OSError):
        write_bytes(shelf.pinned(name), tools.choice.path.read_bytes())
    files = {name: sha256(tools.choice.path)}
    pins = Pins(model_file=name, model_name=tools.choice.name, tokenizer=tools.tokenizer.digest, files=files)
    pins.save(shelf.pinned(RECORD))
    if earlier and earlier.model_file != name:
        remove([shelf.pinned(Path(earlier.model_file).name)])


def pin_held_out(shelf: Shelf, settings: BuildSettings) -> None:
    """From the published first edition, whatever has become of its input."""
    pins = Pins.of(shelf)
    for name, content in _held_out(shelf.edition(1), settings):
        write_bytes(shelf.pinned(name), content)
        pins.files[name] = sha256(shelf.pinned(name))
    pins.save(shelf.pinned(RECORD))


def _held_out(folder: Place, settings: BuildSettings) -> Iterator[tuple[str, bytes]]:
    """As files that a build takes for `val`, and from which it writes the same shard."""
    if not (shard := (manifest := Manifest.load(folder)).validation):
        return
    if manifest.kind.holds_text:
        read = parquet.read_records if manifest.shard_format == "parquet" else jsonl.read_records
        rows = (row for _, row in read(folder / shard.file))
        yield TEXTS, _lines({name: row[name] for name in NAMES} | {settings.text_field: row["text"]} for row in rows)
        return
    documents, reader = list(reading.token_arrays(folder, manifest, shard)), reading.Reader(folder, manifest)
    separator = np.array([manifest.tokenizer.end_of_text], manifest.tokenizer.dtype)
    stream = np.concatenate([piece for document in documents for piece in (separator, document)])
    yield TOKENS, llmc.header(stream.dtype, len(stream)) + stream.tobytes()
    if _converts(settings):
        texts = [reader.decode(document.tolist()) for document in documents]
        again = Tokenizer(manifest.tokenizer.name, reader.definition.decode()).encode(Ragged.from_texts(texts))
        if all(map(np.array_equal, again, documents)):
            yield TEXTS, _lines({settings.text_field: text} for text in texts)


def _converts(settings: BuildSettings) -> bool:
    return settings.tokenizer not in (None, settings.input_tokenizer)


def _lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
