"""The first edition's classifier and held-out set, as copies that outlive it."""

from pathlib import Path
from typing import Any, Self

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import Manifest, sha256
from curriculum_pipeline.stages.pinned import SHIPPED, Choice
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, home
from curriculum_pipeline.storage.files import remove, write_bytes

RECORD, TOKENS, TEXTS = "pins.json", "held-out.bin", "held-out.jsonl"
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
        reads_tokens = "llmc" in {file.format for file in intake.files} | {source.format for source in others}
        if given.tokenizer and not reads_tokens:
            changes["input_tokenizer"] = given.tokenizer
        if intake.edition > 1:
            # Decoding and encoding need not give a document's tokens back, so they are used wherever they can be read.
            name = TEXTS if reads_tokens and TEXTS in self.files else TOKENS
            held = (self.checked(shelf, name),) if name in self.files else ()
            changes |= {"val": held, "holdout": None if held else 0}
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


def pin_held_out(shelf: Shelf, intake: Intake) -> None:
    """From the published first edition, whatever has become of its input."""
    folder, pins, settings = shelf.edition(1), Pins.of(shelf), intake.build
    if not (manifest := Manifest.load(folder)).validation:
        return
    tokens = llmc.open_tokens(folder / manifest.validation.file)
    contents = {TOKENS: llmc.header(tokens.dtype, len(tokens)) + tokens.tobytes()}
    for name, content in contents.items():
        write_bytes(shelf.pinned(name), content)
        pins.files[name] = sha256(shelf.pinned(name))
    pins.save(shelf.pinned(RECORD))
