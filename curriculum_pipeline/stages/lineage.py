"""Gathers a build's lineage, while the working state that knows it is at hand."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash

from curriculum_pipeline.shards.lineage import Labels, Lineage, Provenance, Runs
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import home
from curriculum_pipeline.storage.places import printable


def write_lineage(build: Build, manifest: Manifest, runs: Runs) -> None:
    """Into the staging folder, from which it is published with the build."""
    card: dict[str, Any] = build.tools.classifier.card
    model = manifest.model
    data, distilled = card.get("data", {}), card.get("distillation", {})
    folder = _distillation_of(model.digest) if distilled else None
    labels = Labels(
        documents=data.get("documents"),
        sources=data.get("sources") or {},
        teacher=distilled.get("teacher"),
        corrected=distilled.get("corrected", 0),
        labeler=distilled.get("labeler"),
        folder=printable(folder) if folder else None,
    )
    classifier = Provenance(
        name=model.name,
        digest=model.digest,
        origin=build.tools.choice.origin,
        prompt=distilled.get("prompt"),
        labels=labels,
        card=card,
    )
    Lineage(key=manifest.key, version=version("curriculum-pipeline"), runs=runs, classifier=classifier).save(
        build.staging
    )


def _distillation_of(digest: str) -> Path | None:
    for path in sorted(home().glob("distill/*/distilled_classifier/*.safetensors")):
        if xxhash.xxh3_64_hexdigest(path.read_bytes()) == digest:
            return path.parents[1]
    return None
