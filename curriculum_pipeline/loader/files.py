"""A build's token files, held to its manifest."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from curriculum_pipeline.errors import UserError, blame

if TYPE_CHECKING:
    from curriculum_pipeline.shards.manifest import Manifest, Shard

REPAIR = "The command that built it makes it again."


def read_manifest(folder: str | Path) -> "Manifest":
    from curriculum_pipeline.shards.manifest import Manifest

    if "://" in str(folder):
        raise UserError(f"{folder}: the loader reads a local folder. Copy the build there, or mount it.")
    manifest = Manifest.load(Path(folder))
    if (kind := manifest.shard_format) != "llmc":
        raise UserError(f"{folder}: holds {kind} shards, and the loader reads llmc. Build it with --format llmc.")
    return manifest


class ShardFiles:
    """Every file's header and size are checked at once, so that a run does not fail days in. One stays mapped."""

    def __init__(self, folder: Path, shards: list["Shard"], dtype: str, checksums: bool) -> None:
        self.folder, self.shards, self.dtype = folder.absolute(), shards, dtype
        self._unchecked = set(range(len(shards))) if checksums else set()
        self._stamps = [self._map(shard)[1] for shard in shards]
        self._mapped: dict[int, NDArray[Any]] = {}

    def __getitem__(self, number: int) -> NDArray[Any]:
        if (tokens := self._mapped.get(number)) is None:
            from curriculum_pipeline.shards.manifest import sha256

            shard = self.shards[number]
            path, (tokens, stamp) = self.folder / shard.file, self._map(shard)
            if stamp != self._stamps[number]:
                raise UserError(f"{path}: changed after the loader was opened. Leave a build alone while it is read.")
            if number in self._unchecked and sha256(path) != shard.sha256:
                raise UserError(f"{path}: damaged: its checksum is not the manifest's. {REPAIR}")
            self._unchecked.discard(number)
            self._mapped = {number: tokens}
        return tokens

    def __getstate__(self) -> dict[str, Any]:
        """A mapped file would go to a worker process as a copy of all its bytes."""
        return self.__dict__ | {"_mapped": {}}

    def _map(self, shard: "Shard") -> tuple[NDArray[Any], int]:
        from curriculum_pipeline.corpus.llmc import open_tokens

        path = self.folder / shard.file
        tokens = open_tokens(path)
        if (len(tokens), tokens.dtype.name) != (shard.tokens, self.dtype):
            raise UserError(
                f"{path}: holds {len(tokens):,} {tokens.dtype.name} tokens, "
                f"and the manifest says {shard.tokens:,} {self.dtype}. {REPAIR}"
            )
        with blame(path, "cannot read it", OSError):
            return tokens, path.stat().st_mtime_ns
