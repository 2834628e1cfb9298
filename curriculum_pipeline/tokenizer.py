"""Any Hugging Face tokenizer, over flat arrays, with the spelling of special tokens kept as ordinary text.

gigatoken encodes what it supports (the BPE tokenizers of most language models). `tokenizers`, about a hundred
times slower, takes the rest.
"""

import itertools
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import xxhash

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Ragged, gather, offsets_of

# Best first. A chat model's own end-of-turn token is not what separates pretraining documents.
END_OF_TEXT = (r"end.?of.?text", r"^</s>$", r"\beos\b", r"end.?of.?sentence", r"\beo[td]\b", r"^\[SEP\]$")


class Tokenizer:
    def __init__(self, name: str, definition: str, end_of_text: str | None = None) -> None:
        """`definition` is the text of a `tokenizer.json`. Nothing is parsed until it is needed."""
        self.name = name
        self.definition = definition
        self._end_of_text = end_of_text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.definition, self._end_of_text)

    @classmethod
    def load(cls, name: str, end_of_text: str | None = None) -> Self:
        """Open a `tokenizer.json`, a folder that holds one, or a model on the Hugging Face Hub."""
        path = Path(name)
        if path.is_dir():
            path /= "tokenizer.json"
        if path.exists() or path.suffix == ".json":
            name = "/".join(path.resolve().parts[-2:]) if path.name == "tokenizer.json" else path.name
        else:
            from huggingface_hub import hf_hub_download, try_to_load_from_cache

            with blame(name, "no such tokenizer file, and the Hugging Face Hub did not supply one", Exception):
                cached = try_to_load_from_cache(name, "tokenizer.json")
                path = Path(cached if isinstance(cached, str) else hf_hub_download(name, "tokenizer.json"))
        with blame(path, "cannot read the tokenizer", OSError, ValueError):
            return cls(name, path.read_text(encoding="utf-8-sig"), end_of_text)

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self.definition.encode())

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        spec = self._spec
        pieces = spec["model"]["vocab"]
        if isinstance(pieces, list):
            pieces = {piece: index for index, (piece, _) in enumerate(pieces)}
        return pieces | {token["content"]: token["id"] for token in spec["added_tokens"]}

    @cached_property
    def size(self) -> int:
        return max(self.vocabulary.values()) + 1

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("<u2" if self.size <= 1 << 16 else "<u4")

    @cached_property
    def end_of_text(self) -> int:
        if self._end_of_text is not None:
            if self._end_of_text not in self.vocabulary:
                raise UserError(f"{self.name}: has no token {self._end_of_text!r}. Check --end-of-text.")
            chosen = self.vocabulary[self._end_of_text]
            if chosen in self.encode(self.decode(Ragged(np.array([chosen], self.dtype), offsets_of([1])))).values:
                raise UserError(
                    f"{self.name}: ordinary text makes the token {self._end_of_text!r}. Check --end-of-text."
                )
            return chosen
        for pattern, token in itertools.product(END_OF_TEXT, self._spec["added_tokens"]):
            if re.search(pattern, token["content"], re.IGNORECASE):
                return token["id"]
        raise UserError(f"{self.name}: no token looks like an end of text. Name one with --end-of-text.")

    @cached_property
    def token_bytes(self) -> Ragged:
        """What each id stands for, in a byte-level vocabulary."""
        # Such a vocabulary spells the unprintable bytes as the characters from U+0100 on.
        unprintable = [*range(33), *range(127, 161), 173]
        respell = {256 + index: byte for index, byte in enumerate(unprintable)}
        pieces = [b""] * self.size
        for piece, index in self._spec["model"]["vocab"].items():
            pieces[index] = piece.translate(respell).encode("latin-1", errors="replace")
        for token in self._spec["added_tokens"]:
            pieces[token["id"]] = token["content"].encode()
        return Ragged.from_bytes(pieces)

    def encode(self, texts: Ragged) -> Ragged:
        """Token ids of UTF-8 texts, with no end-of-text or other special token."""
        if self._fast is None:
            ids = [item.ids for item in self._general.encode_batch_fast(texts.texts(), add_special_tokens=False)]
            return Ragged(np.fromiter(itertools.chain(*ids), self.dtype), offsets_of([len(item) for item in ids]))
        import awkward as ak

        content = ak.contents.NumpyArray(texts.values, parameters={"__array__": "byte"})
        strings = ak.contents.ListOffsetArray(
            ak.index.Index64(texts.offsets), content, parameters={"__array__": "bytestring"}
        )
        encoded = self._fast.encode_batch(ak.Array(strings), parallel=False).layout
        return Ragged(encoded.content.data.astype(self.dtype), encoded.offsets.data)

    def decode(self, tokens: Ragged) -> Ragged:
        if (self._spec.get("decoder") or {}).get("type") == "ByteLevel":
            return gather(self.token_bytes, tokens)
        return Ragged.from_texts(self._general.decode_batch([ids.tolist() for ids in tokens], False))

    @cached_property
    def _spec(self) -> dict[str, Any]:
        """The definition, less whatever could cut, pad or vary a document, or put an end of text inside one."""
        with blame(self.name, "not a Hugging Face tokenizer.json", ValueError, LookupError, TypeError):
            spec = {"added_tokens": []} | orjson.loads(self.definition)
            spec |= {"truncation": None, "padding": None, "post_processor": None}
            if spec["model"]["vocab"] and "dropout" in spec["model"]:
                spec["model"]["dropout"] = None
            return spec

    def _plain_spec(self) -> dict[str, Any]:
        """Some models hold their special tokens as ordinary pieces too. Respell those so that no text matches."""
        model = self._spec["model"]
        if "merges" in model:
            return self._spec
        specials = {token["content"] for token in self._spec["added_tokens"] if token["special"]}
        specials.discard(model.get("unk_token"))

        def respell(piece: str) -> str:
            return f"\uffff {piece}" if piece in specials else piece

        pieces = model["vocab"]
        if isinstance(pieces, list):
            pieces = [[respell(piece), score] for piece, score in pieces]
        else:
            pieces = {respell(piece): index for piece, index in pieces.items()}
        added = [token | {"content": respell(token["content"])} for token in self._spec["added_tokens"]]
        return self._spec | {"model": model | {"vocab": pieces}, "added_tokens": added}

    @cached_property
    def _fast(self) -> Any:
        import gigatoken

        ordinary = [token for token in self._spec["added_tokens"] if not token["special"]]
        try:
            return gigatoken.Tokenizer.from_json(orjson.dumps(self._spec | {"added_tokens": ordinary}).decode())
        except (RuntimeError, ValueError):
            return None

    @cached_property
    def _general(self) -> Any:
        import tokenizers

        with blame(self.name, "not a Hugging Face tokenizer.json", Exception):
            general = tokenizers.Tokenizer.from_str(orjson.dumps(self._plain_spec()).decode())
        general.encode_special_tokens = True
        return general
