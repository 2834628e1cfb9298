"""A build's input files, once they are read: what the manifest says of each, and whether they hold any text."""

from collections.abc import Iterator

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import Input, Role
from curriculum_pipeline.stages.corpus import Corpus
from curriculum_pipeline.stages.inventory import Inventories, Inventory
from curriculum_pipeline.storage.places import printable

ROLES: dict[Role, str] = {"train": "corpus", "validation": "validation set", "benchmark": "benchmark"}


def describe_inputs(corpus: Corpus, inventories: Inventories) -> list[Input]:
    return [
        Input(
            path=(path := printable(source.path)),
            format=source.format,
            bytes=source.size,
            role=role,
            documents_read=inventory.counts[path],
            digest=f"{inventory.digests[path]:016x}" if path in inventory.digests else None,
            leading_tokens_left_out=corpus.left_out.get(source.path, 0),
        )
        for inventory, sources, role in _roles(corpus, inventories)
        for source in sources
    ]


def require_text(corpus: Corpus, inventories: Inventories) -> None:
    for inventory, sources, role in _roles(corpus, inventories):
        if sources and not any(part.columns()["tokens"].any() for part in inventory.parts):
            has_fragments = any(source.path in corpus.left_out for source in sources)
            cause = "it has no end-of-text token. Check --input-tokenizer" if has_fragments else "it has no text"
            more = f" and {len(sources) - 1:,} more" * (len(sources) > 1)
            raise UserError(f"{sources[0].path}{more}: the {ROLES[role]} is empty: {cause}.")


def _roles(corpus: Corpus, inventories: Inventories) -> Iterator[tuple[Inventory, list[Source], Role]]:
    return zip(inventories, (corpus.training, corpus.validation, corpus.benchmarks), ROLES, strict=True)
