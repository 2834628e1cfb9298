"""The files of an output that belong to no one shard."""

from curriculum_pipeline.shards.formats import Format, megatron
from curriculum_pipeline.shards.manifest import PHASES, TOKENIZER, File, Shard, put
from curriculum_pipeline.shards.vocabulary import bundled_definition
from curriculum_pipeline.storage import Place
from curriculum_pipeline.tokenizer import Tokenizer


def write_extras(folder: Place, kind: Format, tokenizer: Tokenizer, training: list[Shard]) -> list[File]:
    contents = {}
    if (definition := tokenizer.definition.encode()) != bundled_definition():
        contents[TOKENIZER] = definition
    if kind.name == "megatron":
        contents[PHASES] = megatron.phases(training)
    return [put(folder, name, content) for name, content in contents.items()]
