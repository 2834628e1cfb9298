"""Reads and scores parts, and gives a materialization for each."""

from collections.abc import Collection, Iterator, Mapping

import dagster as dg

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.defs import metadata, records
from curriculum_pipeline.defs.partitions import PARTS, parts_by_key, register
from curriculum_pipeline.defs.recorder import Recorder
from curriculum_pipeline.defs.specs import DOCUMENTS, SCORES
from curriculum_pipeline.stages import documents, own_signals, scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import key_of


def scores_version(build: Build, part: Part) -> str | None:
    """If the part is scored."""
    tools = build.corpus.tools_for(part)
    if not ((stored := scores.stored(tools, part)) and (table := documents.stored(tools, part))):
        return None
    return key_of([path.stem for path in (stored, *own_signals.paths(tools, part, table))])


def unread_keys(build: Build, instance: dg.DagsterInstance) -> list[str]:
    """The partitions of the job `read` that this build still needs."""
    parts, known = parts_by_key(build), records.versions(instance, "scores")
    return [key for key, part in parts.items() if key not in known or known[key] != scores_version(build, part)]


def rounds(build: Build, instance: dg.DagsterInstance) -> Iterator[list[str]]:
    """The keys to read. Usually one list, but a sample that falls short of the budget grows by further parts."""
    tried: set[str] = set()
    while unread := [key for key in unread_keys(build, instance) if key not in tried]:
        register(instance, PARTS, unread)
        yield unread
        tried.update(unread)


def read_the_rest(recorder: Recorder) -> Iterator[dg.AssetMaterialization]:
    for keys in rounds(recorder.build, recorder.instance):
        parts = parts_by_key(recorder.build)
        yield from read(recorder, {key: parts[key] for key in keys}, {DOCUMENTS.key, SCORES.key})


def read(
    recorder: Recorder, parts: Mapping[str, Part], assets: Collection[dg.AssetKey]
) -> Iterator[dg.AssetMaterialization]:
    build, listed = recorder.build, list(parts.values())
    if SCORES.key in assets:
        label = "reading" if not all(documents.stored(build.corpus.tools_for(p), p) for p in listed) else "scoring"
        scored = build.each_part(scores.make, scores.stored, listed, label)
    tables = build.each_part(documents.make, documents.stored, listed, "reading")
    if DOCUMENTS.key in assets:
        inputs = {"parts": recorder.used("parts", records.UNCHANGING)}
        for (key, part), table in zip(parts.items(), tables, strict=True):
            yield recorder.of_partition(DOCUMENTS, key, table.stem, inputs, metadata.of_documents(part, table))
    if SCORES.key in assets:
        classifier = recorder.used("classifier", build.model.digest)
        events = records.last_events(recorder.instance, "documents")
        for (key, part), table, path in zip(parts.items(), tables, scored, strict=True):
            inputs = {"documents": records.Input(table.stem, events.get(key)), "classifier": classifier}
            shown = {"classifier": build.model.name} | metadata.of_scores(path)
            yield recorder.of_partition(SCORES, key, str(scores_version(build, part)), inputs, shown)
