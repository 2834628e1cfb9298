"""Builds with their input, working state and output on a real S3 server."""

import gzip
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from curriculum_pipeline import UserError, build, export_scores, filter, score, verify
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.storage import Remote, lock, place, ranged, s3
from curriculum_pipeline.storage.files import files_below, open_binary, remove_folder, status_of, write_bytes
from curriculum_pipeline_tests import corpora, services
from curriculum_pipeline_tests.faults.drill import shards_in

TEXTS = corpora.texts(1500)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    corpora.write_parquet(folder / "CC-MAIN-2024-10" / "a b+é[1].parquet", TEXTS[:500], row_group_size=100)
    corpora.write_jsonl(folder / "b.jsonl", TEXTS[500:800], url="https://example.org/b")
    lines = corpora.write_jsonl(folder / ".hidden.jsonl", TEXTS[800:1000]).read_bytes()
    (folder / "c.jsonl.gz").write_bytes(gzip.compress(lines))
    stream = corpora.stream_of(TEXTS[1000:])
    corpora.write_bin(folder / "d_1.bin", stream[:50_001])
    corpora.write_bin(folder / "d_2.bin", stream[50_001:])
    return folder


@pytest.fixture
def requests(monkeypatch):
    """How many of each kind have been sent."""
    from botocore.client import BaseClient

    counts, send = Counter(), BaseClient._make_api_call
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda *call: counts.update([call[1]]) or send(*call))
    return counts


def upload(folder, target):
    for path, _ in files_below(folder):
        write_bytes(target / path.relative_to(folder).as_posix(), path.read_bytes())
    return target


def test_a_build_on_s3_equals_one_on_disk(corpus, bucket, minio, home, tmp_path, monkeypatch):
    local = build(corpus, tmp_path / "out", steps=5, store=tmp_path / "store")
    settings = {"inputs": str(upload(corpus, bucket / "in")), "out": f"{bucket}/out/", "store": f"{bucket}/store"}
    built = build(**settings, steps=5)
    assert shards_in(bucket / "out") == shards_in(local.folder)
    assert verify(f"{bucket}/out").passed
    assert not (bucket / "out/.curriculum-staging").exists()
    export_scores(built.folder, tmp_path / "scores.parquet")
    origins = pl.read_parquet(tmp_path / "scores.parquet").unique("source")["source", "url", "dump"].rows()
    assert (f"{bucket}/in/CC-MAIN-2024-10/a b+é[1].parquet", None, "CC-MAIN-2024-10") in origins
    assert (f"{bucket}/in/b.jsonl", "https://example.org/b", None) in origins
    written = b"".join(path.read_bytes() for root in (home, bucket / "out") for path, _ in files_below(root))
    assert not any(minio.environment[key].encode() in written for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))

    # Another machine finds the work done.
    monkeypatch.setenv("CURRICULUM_HOME", str(tmp_path / "elsewhere"))
    stored = dict(files_below(bucket / "store/documents"))
    assert build(**settings, steps=5).up_to_date
    with pytest.raises(UserError, match="different seed"):
        build(**settings, steps=5, seed=1)
    build(**settings, steps=3, seed=1, overwrite=True)
    assert (len(shards_in(bucket / "out")), verify(built.folder).passed) == (4, True)
    assert dict(files_below(bucket / "store/documents")) == stored


def test_requests_do_not_grow_with_documents(bucket, home, tmp_path, requests):
    totals = []
    for count in (1000, 6000):
        corpora.write_parquet(tmp_path / f"{count}/a.parquet", corpora.texts(count), row_group_size=50)
        inputs = upload(tmp_path / str(count), bucket / f"{count}/in")
        requests.clear()
        build(inputs, bucket / f"{count}/out", store=bucket / f"{count}/store", steps=5, workers=1)
        totals.append(requests.total())
    assert totals[1] <= totals[0] + 10  # The lease is renewed by the clock.


def test_score_and_filter_read_s3(corpus, bucket, tmp_path):
    upload(corpus, bucket)
    score(f"{bucket}/*.jsonl*", tmp_path / "scores.jsonl")
    filter(f"{bucket}/*.jsonl*", tmp_path / "kept.jsonl", scores=tmp_path / "scores.jsonl", threshold=0)
    assert [json.loads(line)["text"] for line in (tmp_path / "kept.jsonl").read_bytes().splitlines()] == TEXTS[500:1000]


def test_a_listing_of_more_than_a_thousand_keys(bucket):
    names = [f"dump/{number:04d}.jsonl" for number in range(1100)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: s3.swap(bucket / name, b"{}", None), [*names, "dump-2/x.jsonl", "dump/.a.jsonl"]))
    for given in ("dump", "dump/*.jsonl", "**/[0-9]*"):
        assert [source.path for source in discover([bucket / given], lambda _: False)[0]] == [bucket / n for n in names]
    assert len(list((bucket / "dump").iterdir())) == 1101
    remove_folder(bucket / "dump")
    assert [path.name for path, _ in files_below(bucket)] == ["x.jsonl"]


def test_a_remote_file_reads_like_a_local_one(bucket):
    rng = random.Random(0)
    write_bytes(path := bucket / "file", content := rng.randbytes(3_000_000))
    with ranged.holding(path, status_of(path), [(10, 100_000), (90_000, 120_000), (2_900_000, 4_000_000)]):
        file = open_binary(path)
        for _ in range(150):
            at, size = file.seek(rng.choice([file.tell(), rng.randrange(3_100_000)])), int(10 ** rng.uniform(0, 6))
            assert file.read(size) == content[at : at + size]
    file = open_binary(path)
    write_bytes(path, content[::-1])
    with pytest.raises(UserError, match="changed while"):
        file.read(10)


@pytest.mark.parametrize(
    ("inputs", "environment", "message"),
    [
        ("{bucket}/nothing", {}, "no such file or folder"),
        ("s3://no-such-bucket/corpus", {}, "there is no bucket no-such-bucket"),
        ("{bucket}/corpus", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "Check the AWS credentials"),
        ("{bucket}/corpus", {"AWS_ENDPOINT_URL": "http://127.0.0.1:{port}", "AWS_MAX_ATTEMPTS": "1"}, "no answer"),
        ("gs://bucket/corpus", {}, "only paths, s3://"),
    ],
)
def test_a_wrong_address_or_key_is_named(bucket, curriculum, tmp_path, monkeypatch, inputs, environment, message):
    monkeypatch.setattr(s3, "PAUSES", ())
    for name, value in environment.items():
        monkeypatch.setenv(name, value.format(port=services.free_port()))
    status, _, error = curriculum("build", inputs.format(bucket=bucket), "--out", tmp_path)
    assert (status, message in error) == (1, True), error


def test_a_setting_for_a_local_file_refuses_an_address(curriculum, tmp_path):
    assert "takes a local path" in curriculum("build", "sample:", "--out", tmp_path, "--model", "s3://b/model")[2]
    assert place("S3://bucket/a b//") == Remote("s3", "bucket/a b")


def test_one_lease_at_a_time(bucket, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)

    def take():
        with lock.locked(bucket):
            return True

    with ThreadPoolExecutor(1) as other:
        with lock.locked(bucket):
            assert take()
            for machine in (lock.this_machine(), "another machine"):
                monkeypatch.setattr(lock, "this_machine", lambda machine=machine: machine)
                with pytest.raises(UserError, match="another build is writing"):
                    other.submit(take).result()
        assert other.submit(take).result()
    assert not any(files_below(bucket))


def test_a_lease_that_nobody_renews_is_taken_over_and_its_holder_told(bucket, monkeypatch):
    monkeypatch.setattr(lock._Lease, "_keep", lambda _: None)
    monkeypatch.setattr(lock, "EXPIRY_SECONDS", 0.1)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    taken, done = threading.Event(), threading.Event()

    def take():
        with lock.locked(bucket):
            taken.set()
            done.wait(30)

    with ThreadPoolExecutor(1) as other, lock.locked(bucket):
        monkeypatch.setattr(lock, "this_machine", lambda: "another machine")
        other.submit(take)
        assert taken.wait(30)
        with pytest.raises(UserError, match="another build is writing"), lock.locked(bucket):
            pass
        done.set()
