"""What the UI shows of a step. The corpus's own words go only into table values, which the UI never renders."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

import dagster as dg

from curriculum_pipeline.defs.columns import ROWS
from curriculum_pipeline.defs.metadata import Metadata, rounded, table
from curriculum_pipeline.report.facts import Portion
from curriculum_pipeline.shards.manifest import Shard
from curriculum_pipeline.stages.profiles import StepProfile

PASSED, FINDING = "keeps to its plan", "against its plan"
EXCERPT_CHARACTERS = 300


def of_files(files: list[Shard]) -> Metadata:
    return {
        "curriculum_stage": files[0].curriculum_stage,
        "files": {shard.file: shard.sha256 for shard in files},
        "tokens": sum(shard.tokens for shard in files),
        "batches": sum(shard.batches for shard in files),
        ROWS: sum(shard.documents for shard in files),
    } | {f"mean {name}": value for name, value in files[0].mean_signals.items()}


def of_profile(profile: StepProfile, part_keys: Mapping[str, str]) -> Metadata:
    mix = (
        {"band": band.name, "share": _percent(band.share), "planned": _percent(band.planned_share)}
        | {"corpus": _percent(band.corpus_share)}
        for band in profile.mix
    )
    # Beside other columns, the UI gives a text the width of its longest word.
    texts = (
        {"text": example.excerpt[:EXCERPT_CHARACTERS] + "…" * (len(example.excerpt) > EXCERPT_CHARACTERS)}
        for example in profile.examples
    )
    origins = (
        {name: rounded(value) for name, value in example.scores.items()}
        | {"doc_id": example.doc_id, "url": example.url, "source": example.source}
        for example in profile.examples
    )
    tops = {"dump": profile.dumps, "site": profile.sites}
    # A key has only letters, digits, dashes and underscores, and in a code span none of them means anything.
    links = [
        f"- `{(key := part_keys[part.name])}`, {_percent(part.share)} of the tokens: "
        + ", ".join(
            f"[{name}](/assets/{name}?view=partitions&partition={quote(key)})" for name in ("documents", "scores")
        )
        for part in profile.parts
    ]
    return {
        PASSED: profile.verdict.passed,
        FINDING: f"{profile.verdict.file}: {profile.verdict.detail}",
        "mix": table(mix),
        **{f"top {name}s": _portions(name, top) for name, top in tops.items() if top},
        **({"basis of the top lists": profile.basis} if any(tops.values()) else {}),
        "sample documents": table(texts),
        "their scores and origins": table(origins),
        "top parts": dg.MetadataValue.md("\n".join(links)),
    }


def _portions(name: str, portions: Iterable[Portion]) -> dg.TableMetadataValue:
    return table(
        {name: top.name, "share": _percent(top.share), "corpus": _percent(top.corpus_share)} for top in portions
    )


def _percent(share: float) -> str:
    return f"{share:.1%}"
