"""`curriculum filter`."""

import argparse

from curriculum_pipeline import api
from curriculum_pipeline.cli.flags import settings_of
from curriculum_pipeline.filtering.settings import FilterSettings


def filter(arguments: argparse.Namespace) -> None:
    """Keep the documents with the best scores, without scoring again."""
    settings = settings_of(arguments, FilterSettings)
    settings.setdefault("scores", None)  # Its absence is reported with the other faults.
    done = api.filter(**settings)
    print(
        f"Kept {done.kept_documents:,} of {done.documents:,} documents, and {done.kept_tokens:,} of {done.tokens:,} "
        f"tokens ({done.kept_tokens / max(done.tokens, 1):.1%}), in {settings['out']}."
    )
    if done.lowest_kept is not None:
        print(f"The lowest score kept is {done.lowest_kept}.")
    elif done.highest is not None:
        print(f"No document reaches the threshold: the highest score is {done.highest}.")
