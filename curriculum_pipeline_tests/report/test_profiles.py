import shutil

import polars as pl
import pytest

from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.stages import census, counting, documents
from curriculum_pipeline.stages.profiles import step_profiles
from curriculum_pipeline_tests.staging import staged


def held(build, shard, crawl):
    """The shard's documents, joined to the input."""
    scores = pl.concat(
        pl.read_parquet(path).select("doc_id").with_row_index().with_columns(part=number)
        for number, path in enumerate(sorted((build.staging / "scores").iterdir()))
    )
    order = pl.read_parquet(build.staging / shard.order.file).cast({"part": pl.Int32, "index": pl.UInt32})
    rows = order.join(scores, ["part", "index"]).join(pl.read_parquet(crawl), left_on="doc_id", right_on="id")
    return rows.with_columns(share=(pl.col("tokens") + 1) / (pl.col("tokens") + 1).sum())


def big_site(rows):
    return rows.filter(pl.col("url").str.contains("(?i)big"))["share"].sum()


@pytest.mark.parametrize("schedule", ["anneal", "resample"])
def test_a_profile_says_what_the_shard_holds(crawl, tmp_path, schedule):
    with staged(crawl, tmp_path, steps=8, schedule=schedule) as (build, shards):
        profiles = step_profiles(build, shards)
        assert list(profiles) == list(range(8))
        for step in (0, 5):
            profile, rows = profiles[step], held(build, shards[step], crawl)
            dumps = dict(rows.group_by("dump").agg(pl.sum("share")).sort("share", descending=True).rows())
            assert [dump.name for dump in profile.dumps] == list(dumps)
            assert [dump.share for dump in profile.dumps] == pytest.approx(list(dumps.values()))
            assert [part.share for part in profile.parts] == pytest.approx(list(dumps.values()))
            assert profile.parts[0].name == build.selection.training[0].name
            assert profile.parts[0].corpus_share == pytest.approx(profile.dumps[0].corpus_share)
            assert (profile.sites[0].name, profile.sites[0].share) == ("big.example", pytest.approx(big_site(rows)))
            assert profile.basis.startswith("Counted")
            assert len(profile.examples) == 3
            for example in profile.examples:
                text, url = rows.filter(doc_id=example.doc_id).select("text", "url").row(0)
                assert text.startswith(example.excerpt.removesuffix("…"))
                assert (example.url, example.excerpt.endswith("…")) == (url, len(text) > 450)
            easy = rows.filter(pl.col("bucket") // 21 >= 80)["share"].sum()
            assert profile.mix[0].share == pytest.approx(easy)
        first = profiles[0]
        assert first.mix[0].planned_share > 1.3 * first.mix[0].corpus_share
        assert first.mix[0].share == pytest.approx(first.mix[0].planned_share, abs=0.06)
        assert first.means[0].step > first.means[0].corpus
        assert step_profiles(build, build.write_shards({5, 7})) == {step: profiles[step] for step in (5, 7)}


@pytest.mark.parametrize("schedule", STRATEGIES)
def test_real_builds_pass(crawl, tmp_path, schedule):
    with staged(crawl, tmp_path, steps=10, schedule=schedule, tokens="300K", seed=len(schedule)) as (build, shards):
        assert all(profile.verdict.passed for profile in step_profiles(build, shards).values())


@pytest.mark.parametrize("schedule", ["anneal", "sorted"])
def test_a_shard_with_the_documents_of_another_is_flagged(crawl, tmp_path, schedule):
    with staged(crawl, tmp_path, steps=8, schedule=schedule) as (build, shards):
        shutil.copy(build.staging / shards[5].order.file, build.staging / shards[0].order.file)
        verdicts = [profile.verdict for profile in step_profiles(build, shards).values()]
        assert [verdict.file for verdict in verdicts if not verdict.passed] == [shards[0].file]


def test_a_large_corpus_is_sampled_and_says_so(crawl, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "SAMPLE", 900)
    monkeypatch.setattr(counting, "SAMPLED_PARTS", 2)
    monkeypatch.setattr(census, "QUOTED_PARTS", 1)
    read, stored_texts = [], documents.stored_texts
    with staged(crawl, tmp_path, steps=4) as (build, shards):
        monkeypatch.setattr(documents, "stored_texts", lambda *given: read.append(given) or stored_texts(*given))
        profile = step_profiles(build, shards)[1]
        assert len(census.Census.of(build).sample) < 900
        assert profile.basis.startswith("Estimated")
        assert profile.basis.endswith("from 2 of the 4 parts.")
        assert profile.sites[0].share == pytest.approx(big_site(held(build, shards[1], crawl)), abs=0.1)
        assert len(profile.parts) == 4
        assert len(read) == 1


def test_a_run_that_draws_little_of_the_corpus_is_still_well_sampled(crawl, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "SAMPLE", 500)
    with staged(crawl, tmp_path, steps=2, tokens="30K", batch_tokens=256) as (build, shards):
        profile, rows = step_profiles(build, shards)[0], held(build, shards[0], crawl)
        assert profile.basis.startswith("Estimated")
        assert profile.sites[0].share == pytest.approx(big_site(rows), abs=0.02)
        assert profile.sites[0].corpus_share == pytest.approx(0.5, abs=0.07)


def test_a_damaged_census_is_taken_again(crawl, tmp_path):
    with staged(crawl, tmp_path, steps=4) as (build, shards):
        before, path = step_profiles(build, shards), build.staging / census.NAME
        path.write_bytes(path.read_bytes()[:-100])
        assert (
            build.mending(lambda: (build.schedule(), step_profiles(build, build.write_shards(range(4)))))[1] == before
        )
