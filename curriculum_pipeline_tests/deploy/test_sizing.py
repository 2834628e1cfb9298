import sys

import pytest

from benchmarks import sizing
from curriculum_pipeline.config import OrderSettings

TOKENS, DOCUMENTS = 15 * 10**12, 21e9


@pytest.fixture(scope="module")
def supply():
    return sizing.simulated_supply(TOKENS, dumps=4)


def test_a_plan_of_15t_tokens_keeps_the_promises(supply):
    planned = sizing.plan_run(supply, DOCUMENTS, OrderSettings())
    assert len(planned.cuts) == 75_000 and not sizing.broken_promises(planned)
    assert "shards hold every token" in sizing.broken_promises(planned._replace(supply=supply * 2))


@pytest.mark.parametrize(("schedule", "word"), [("random", "opening"), ("resample", "once"), ("sorted", "last tenth")])
def test_the_checks_tell_other_schedules_apart(supply, schedule, word):
    planned = sizing.plan_run(supply // 1000, DOCUMENTS / 1000, OrderSettings(schedule=schedule))
    assert word in " ".join(sizing.broken_promises(planned))


def test_the_page_is_refreshed_between_its_marks(tmp_path, monkeypatch, capsys):
    (page := tmp_path / "sizing.md").write_text(before := sizing.PAGE.read_text())
    monkeypatch.setattr(sizing, "PAGE", page)
    monkeypatch.setattr(sys, "argv", ["sizing", "--tokens=1e11", "--documents=1e8", "--dumps=8", "--write"])
    sizing.main()
    start, end = before.partition("<!-- sizing -->")[0], before.partition("<!-- /sizing -->")[2]
    assert page.read_text() == f"{start}<!-- sizing -->\n{capsys.readouterr().out}<!-- /sizing -->{end}"
