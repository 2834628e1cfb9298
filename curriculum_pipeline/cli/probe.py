"""`curriculum probe`."""

import argparse

from curriculum_pipeline import api
from curriculum_pipeline.cli.flags import settings_of
from curriculum_pipeline.probe.settings import ProbeSettings


def probe(arguments: argparse.Namespace) -> None:
    """Train a small GPT on several schedules, and say whether any beats a random order."""
    settings = settings_of(arguments, ProbeSettings)
    probed = api.run_probe(**settings, progress=True)
    from curriculum_pipeline.probe.results import REPORT, RESULT
    from curriculum_pipeline.probe.summary import summarize

    print(f"\n{summarize(probed)}\n\nWrote {REPORT} and {RESULT} in {settings['out']}.")
