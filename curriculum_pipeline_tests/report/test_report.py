import html
import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from curriculum_pipeline import train
from curriculum_pipeline.report import plots
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.shards.verify import check_promises
from curriculum_pipeline.stages.profiles import step_profiles
from curriculum_pipeline.stages.report import write_report
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.browser import browser, offline  # noqa: F401
from curriculum_pipeline_tests.staging import staged


class Report:
    def __init__(self, inputs, out, **settings):
        with staged(inputs, out, **settings) as (build, shards):
            self.profiles, self.manifest = step_profiles(build, shards), build.manifest()
            write_report(build, self.manifest, check_promises(build.staging, self.manifest, build.workers))
            self.path = build.staging / "report.html"
        self.content = self.path.read_bytes()
        markup = self.content[: self.content.index(b"<script>")].decode()
        figures = re.findall(r'aria-label="([^"]*)"[^>]*data-figure="([^"]*)"', markup)
        self.plots = {html.unescape(title): json.loads(html.unescape(figure))["data"] for title, figure in figures}
        self.quotes = [html.unescape(text) for text in re.findall(r"<blockquote[^>]*>([^<]*)<", markup)][:-1]
        self.text = html.unescape(re.sub(r"<[^>]*>", " ", markup))


@pytest.mark.parametrize("schedule", STRATEGIES)
def test_every_schedule(crawl, tmp_path, schedule):
    report = Report(crawl, tmp_path, schedule=schedule, steps=12)
    manifest, rows = report.manifest, pl.read_parquet(report.path.parent / "scores")
    for name in ("learnability", "junk"):
        steps, corpus = report.plots[f"Mean {name} by step"]
        assert steps["y"] == [step.mean_signals[name] for step in manifest.steps]
        assert corpus["y"] == [manifest.corpus_means[name]] * 2
    assert sum(report.plots["Tokens by stage"][0]["x"]) == manifest.tokens
    assert np.sum([band["y"] for band in report.plots["The planned mix"]], axis=0) == pytest.approx(1, abs=1e-4)
    bars = report.plots["Learnability"][0]
    assert np.dot(bars["x"], bars["y"]) == pytest.approx(manifest.corpus_means["learnability"], abs=0.05)
    tokens = rows.filter(split="train").group_by("dump").agg((pl.col("tokens") + 1).sum()).sort("dump")["tokens"]
    assert report.plots["Top dumps"][0]["x"] == pytest.approx(list(tokens / tokens.sum()), rel=1e-4)
    assert len(report.quotes) == 12
    assert "5 of 5" in report.text


def test_examples_come_from_where_they_are_said_to(crawl, tmp_path):
    report = Report(crawl, tmp_path, schedule="sorted", steps=9, drop_junk=True, min_score=3)
    rows = pl.read_parquet(report.path.parent / "scores").join(pl.read_parquet(crawl), left_on="doc_id", right_on="id")
    found = [rows.filter(pl.col("text").str.starts_with(text.removesuffix("…"))) for text in report.quotes]
    steps = [row["step"].item() for row in found[:9]]
    assert steps == pytest.approx([0] * 3 + [4] * 3 + [8] * 3, abs=1)
    assert [row["split"].item() for row in found[9:]] == ["held_out"] * 3 + ["junk"] * 3 + ["below_min_score"] * 3
    assert re.search(rf"Junk \(--drop-junk\)\s+{len(rows.filter(split='junk'))}\s", report.text)


def test_a_signal_of_the_users_own_with_nulls(crawl, tmp_path):
    report = Report(crawl, tmp_path, signal="grade:high+blank:low+tokens", steps=5)
    assert len(set(report.plots["grade"][0]["x"])) == plots.BINS
    assert min(report.plots["Mean grade by step"][0]["y"]) > 1.7e9
    assert "blank is null for 100.0%" in report.text
    assert not [title for title in report.plots if "blank" in title]


def test_a_model_without_junk_on_token_files(tmp_path):
    texts = corpora.texts(200)
    rows = [json.dumps({"text": text, "educational_value": len(text) % 5}) for text in texts]
    (tmp_path / "labels.jsonl").write_text("\n".join(rows))
    train(tmp_path / "labels.jsonl", model := tmp_path / "model.safetensors", rubric="educational_value")
    report = Report(corpora.write_bin(tmp_path / "a.bin", corpora.stream_of(texts)), tmp_path / "out", model=model)
    assert "Mean educational_value by step" in report.plots
    assert not [title for title in report.plots if re.search("(?i)junk|top", title)]
    assert all(any(text.startswith(quote.removesuffix("…")) for text in texts) for quote in report.quotes)
    assert [mean.name for mean in report.profiles[0].means] == ["educational_value"]


@pytest.mark.parametrize("texts", [["One.", "Two, too.", corpora.SAMPLE[0]], ["!"], ["Same."] * 3])
def test_tiny_corpora_draw(browser, tmp_path, texts):  # noqa: F811
    report = Report(corpora.write_jsonl(tmp_path / "a.jsonl", texts), tmp_path / "out", holdout=0)
    assert report.quotes
    assert set(report.quotes) <= set(texts)
    with offline(browser, report.path) as visit:
        assert not visit.trouble


def test_the_same_build_gives_the_same_bytes_on_a_disk_and_on_s3(crawl, tmp_path, bucket):
    local, remote = Report(crawl, tmp_path, steps=4), Report(crawl, bucket / "out", steps=4, store=bucket / "store")
    assert local.content == remote.content
    assert local.profiles == remote.profiles


def test_hostile_text_stays_text_in_a_browser(browser, tmp_path):  # noqa: F811
    script = "</script></blockquote><script>alert(1)</script><img src=x onerror=alert(2)><!--{{ 7*7 }}"
    label, address = "<a href='javascript:1'>x</a>", "javascript://<b>%{x}&lt;<br>/%0Aalert(3)"
    field, file = "<i>own</i>", tmp_path / "<img src=x onerror=alert(4)>.jsonl"
    rows = [
        {
            "text": f"{script}\u202e {text}",
            "id": f'"><svg onload=alert({row})>',
            "url": address,
            "dump": label,
            field: row,
        }
        for row, text in enumerate(corpora.texts(60))
    ]
    file.write_text("\n".join(map(json.dumps, rows)))
    report = Report(file, tmp_path / "out", signal=f"{field}:low", steps=5, holdout=0.1)
    for width in (1280, 360):
        with offline(browser, report.path, width) as visit:
            page = visit.page
            quotes = page.locator("blockquote").all_text_contents()[:-1]
            assert len(quotes) > 9
            assert all(quote.startswith(f"{script}\ufffd") for quote in quotes)
            assert page.locator(".quote figcaption").first.text_content().startswith(f'{address}\n"><svg onload')
            assert {label, "<b>%{x}&lt;<br>"} <= set(page.locator(".ytick text").all_text_contents())
            assert field in page.locator(".xtick text").all_text_contents()
            assert str(file) in page.locator("td").all_text_contents()
            assert page.locator("a:not(nav a), img, b, i, [onload], [onerror]").count() == 0
            assert page.locator("script").count() == 2
            assert page.locator(".plot:has(.trace path, .hm image)").count() == len(report.plots) > 10
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert not visit.trouble


def test_correlations_are_spearmans():
    rng = np.random.default_rng(0)
    signals = (rng.normal(size=(3, 3)) @ rng.normal(size=(3, 500))).round(1) ** 3
    tokens = rng.integers(1, 5, 500)
    matrix = plots.rank_correlations([*signals, np.ones(500)], tokens.astype(float))
    expected = spearmanr(np.repeat(signals, tokens, axis=1), axis=1).statistic
    assert np.nan_to_num(matrix[:3, :3], nan=1) == pytest.approx(expected)
    assert np.isnan(matrix[3]).all()


@settings(max_examples=60)
@given(st.lists(st.floats(width=32), max_size=20), st.floats(-1e30, 1e30))
def test_a_distribution_holds_all_the_tokens_that_have_a_value(values, finite):
    bars = plots.distribution("own", np.array([*values, finite]), np.arange(len(values) + 1) + 1.0, None).data[0]
    assert bars["y"].sum() == pytest.approx(1)
    assert np.isfinite(bars["x"]).all()
