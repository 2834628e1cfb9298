"""`report.html`, from the staged build. It depends on nothing else, so the same build gives the same bytes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from curriculum_pipeline.report.build_page import build_page
from curriculum_pipeline.report.facts import Findings
from curriculum_pipeline.schedule.promises import Verdict
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.schedule.strays import BANDS
from curriculum_pipeline.shards.manifest import Manifest, Shard
from curriculum_pipeline.shards.tables import numbers, read_columns, score_column, shown_name
from curriculum_pipeline.signals.choice import EASY_ENDS
from curriculum_pipeline.stages import examples
from curriculum_pipeline.stages.census import Census
from curriculum_pipeline.storage.files import write_bytes

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

NAME = "report.html"
TOP = 10


def write_report(build: "Build", manifest: Manifest, verdicts: Sequence[Verdict] = ()) -> None:
    """Into the staging folder. The promises' verdicts are shown if given: finding them takes a pass over the run."""
    write_bytes(build.staging / NAME, build_page(findings(build, manifest, verdicts)).render())


def findings(build: "Build", manifest: Manifest, verdicts: Sequence[Verdict] = ()) -> Findings:
    census, rubric = Census.of(build), manifest.model.rubric

    def choose(shard: Shard) -> list[int]:
        order = read_columns(build.staging / shard.order.file, examples.ORDER_COLUMNS)
        return examples.choose(numbers(order), census)

    moments = [(name, shard, choose(shard)) for name, shard in _moments(manifest).items()]
    left_out = {side: chosen for side, chosen in census.counts.left_out.items() if chosen}
    groups = [*(chosen for *_, chosen in moments), *left_out.values()]
    found = examples.examples_of(build, (number for chosen in groups for number in chosen))
    mixes = [census.planned.shares(census.planned.of_step(step)) for step in range(len(manifest.steps))]
    easy_ends = {shown_name(term, rubric): term.easy_end for term in build.tools.terms}
    return Findings(
        manifest=manifest,
        verdicts=list(verdicts),
        easy_ends=EASY_ENDS | {score_column(rubric): rubric.easy_end} | easy_ends,
        signals={name: values for name, values in census.signals.items() if name != "junk" or rubric.junk},
        tokens=census.corpus_tokens,
        basis=census.basis(len(census.sample)),
        planned_mix={band: [mix[band] for mix in mixes] for band in BANDS},
        ranked=STRATEGIES[manifest.settings.schedule].ranked or [term.kind for term in build.tools.terms] != ["model"],
        dumps=census.top("dump", census.corpus_tokens, TOP),
        sites=census.top("site", census.corpus_tokens, TOP),
        moments=[(name, shard, [found[number] for number in chosen]) for name, shard, chosen in moments],
        left_out={side: [found[number] for number in chosen] for side, chosen in left_out.items()},
    )


def _moments(manifest: Manifest) -> dict[str, Shard]:
    """A shard that lies inside one long document has none to show."""
    shards = [shard for shard in manifest.shards if shard.documents]
    moments = {"Early": shards[0], "Middle": shards[len(shards) // 2], "Late": shards[-1]}
    return {name: shard for name, shard in moments.items() if len(shards) >= {"Middle": 3, "Late": 2}.get(name, 1)}
