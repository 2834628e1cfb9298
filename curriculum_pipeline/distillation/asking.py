"""What every hop that asks a model shares: the stored answers, the budget, and the warning before the first call."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.client import check_endpoint
from curriculum_pipeline.labeling.endpoint import Endpoint, Labeler
from curriculum_pipeline.labeling.estimate import Estimate
from curriculum_pipeline.labeling.judge import Progress
from curriculum_pipeline.labeling.store import AnswerStore
from curriculum_pipeline.storage import home

Say = Callable[[str], object]


class Accounts(NamedTuple):
    store: AnswerStore
    budget: Budget


@contextmanager
def open_accounts(run: str, max_cost: float) -> Iterator[Accounts]:
    """SQLite needs a local disk, so machines that share a home each set `CURRICULUM_ANSWERS`."""
    folder = Path(os.environ.get("CURRICULUM_ANSWERS") or home() / "answers").expanduser()
    with AnswerStore(folder / "answers.sqlite") as store, Budget(folder / "spending.sqlite", run, max_cost) as budget:
        yield Accounts(store, budget)


def announce(estimates: Sequence[Estimate], budget: Budget, say: Say) -> None:
    total, spent = sum(estimate.dollars for estimate in estimates), budget.spent
    lines = [f"Estimated cost: ${total:,.2f}. The cap is ${budget.max_cost:g}, of which ${spent:,.2f} is spent."]
    lines += [f"  {estimate}" for estimate in estimates]
    if spent + total > budget.max_cost:
        lines.append("That is over the cap, so the run may stop there. --max-cost raises it.")
    say("\n".join(lines))


def check(endpoints: Sequence[Endpoint], accounts: Accounts) -> None:
    """The labeler comes first: it is usually free, and without it nothing should be paid for."""
    for endpoint in sorted(dict.fromkeys(endpoints), key=lambda endpoint: not isinstance(endpoint, Labeler)):
        try:
            check_endpoint(endpoint, *accounts)
        except UserError as error:
            if isinstance(endpoint, Labeler):
                raise UserError(f"{error} With no server for the labeler, use --no-labeler.") from None
            raise


@contextmanager
def progress_bar(label: str, documents: int, shown: bool) -> Iterator[Progress]:
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(desc=label, total=documents, unit=" documents", mininterval=interval, disable=not shown) as bar:
        yield bar.update
