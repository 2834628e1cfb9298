"""The output folder: its shards, its manifest, and the proof that they agree."""
