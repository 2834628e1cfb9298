"""The same job in datatrove: fastText, Flesch, MTLD and zstd for each document, then tokenize, shuffle and merge.

It runs in an environment of its own, on what `library_loop.prepare` wrote, and prints MB/s. Its clock starts after the
imports. It shuffles where a build orders, and searches for no leaks.

    python datatrove_job.py PREPARED_FOLDER CORES
"""

import sys
import time
from pathlib import Path

import fasttext
import nltk
import pyarrow.parquet as pq
import textstat
import zstandard
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.tokens import DocumentTokenizer, DocumentTokenizerMerger
from lexicalrichness import LexicalRichness


def main(folder: Path, cores: int) -> None:
    def signals(data, rank: int = 0, world_size: int = 1):
        nltk.data.path.insert(0, str(folder))
        model, compressor = fasttext.load_model(str(folder / "model.bin")), zstandard.ZstdCompressor(level=1)
        for document in data:
            text, raw = document.text, document.text.encode()
            words = LexicalRichness(text)
            document.metadata |= {
                "score": model.predict(text.replace("\n", " "), k=-1),
                "flesch": textstat.flesch_reading_ease(text),
                "mtld": words.mtld() if words.words else None,
                "compression": len(raw) / len(compressor.compress(raw)),
            }
            yield document

    slices, tokens, merged = (str(folder / name) for name in ("slices", "tokens", "merged"))
    size = sum(len(text.encode()) for text in pq.read_table(slices)["text"].to_pylist())
    tokenizer = DocumentTokenizer(tokens, str(folder / "tokenizer.json"), eos_token="<|endoftext|>", seed=0)
    started = time.perf_counter()
    steps = [ParquetReader(slices), signals, tokenizer]
    LocalPipelineExecutor(steps, tasks=cores, logging_dir=str(folder / "logs"), start_method="fork").run()
    merger = DocumentTokenizerMerger(tokens, merged, "merged", seed=0)
    LocalPipelineExecutor([merger], logging_dir=str(folder / "merge-logs")).run()
    print(size / 1e6 / (time.perf_counter() - started))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
