"""The real client, against a stand-in for the Hub."""

import importlib
import socket
import threading

import pytest
from huggingface_hub import constants

from curriculum_pipeline import UserError, next_edition
from curriculum_pipeline.editions.looking import look
from curriculum_pipeline.editions.settings import WatchSettings
from curriculum_pipeline.storage import place
from curriculum_pipeline.storage.files import children, read_range, write_bytes
from curriculum_pipeline_tests.editions.hub import NAME, Hub
from curriculum_pipeline_tests.editions.world import FIRST, SECOND

ROOT = f"hf://datasets/{NAME}"


@pytest.fixture
def hub(world):
    resolve = socket.getaddrinfo

    def only_the_stand_in(host, port, *rest, **options):
        assert (host, port) == server.server_address
        return resolve(host, port, *rest, **options)

    with Hub(world.root) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        patch.setattr(socket, "getaddrinfo", only_the_stand_in)
        patch.setenv("HF_ENDPOINT", server.endpoint)
        patch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        importlib.reload(constants)  # The client reads its variables at import.
        yield server
        server.shutdown()
    importlib.reload(constants)


def test_editions_from_the_hub_equal_those_from_a_disk(world, hub, tmp_path):
    world.drop(f"data/{FIRST}", "a b.parquet", 1)
    world.drop(f"data/{FIRST}", "b.jsonl", 2)
    for dump, name in [(SECOND, "c.parquet"), (FIRST, "b.jsonl")]:
        world.drop(f"data/{dump}", name, len(name))
        made = world.make_quickly(inputs=f"{ROOT}/data", out=tmp_path / "from-hub")
        assert made.is_new
        assert made.manifest.shards == world.make_quickly().manifest.shards
    assert not world.make_quickly(inputs=f"{ROOT}/data", out=tmp_path / "from-hub").is_new


def test_without_times_a_dump_waits_and_a_look_downloads_nothing(world, hub):
    world.drop(FIRST, "a.parquet", 1, 1)
    found = look(WatchSettings(inputs=f"{ROOT}/*/*.parquet", out=world.out).anchored())
    assert list(found.waiting) == [f"{ROOT}/{FIRST}"]
    assert all(request.startswith("/api/") for request in hub.requests)


def test_files_revisions_and_faults(world, hub):
    world.drop(FIRST, "a.jsonl", 1, 3)
    content, path = (world.root / FIRST / "a.jsonl").read_bytes(), place(f"{ROOT}@v1/{FIRST}/a.jsonl")
    assert children(path.parent) == [path]
    assert (path.is_file(), path.is_dir(), path.parent.is_file(), path.with_name("no").exists()) == (1, 0, 0, 0)
    hub.requests.clear()
    assert (path.read_bytes(), read_range(path, 5, 50)) == (content, content[5:50])
    assert not any(request.startswith("/api/") for request in hub.requests)
    with pytest.raises(FileNotFoundError):
        path.with_name("no").read_bytes()
    with pytest.raises(UserError, match="can only be read"):
        write_bytes(path, b"")
    for missing in ("hf://datasets/crawl/other", f"{ROOT}@v2"):
        with pytest.raises(UserError, match="no such data set or revision"):
            next_edition(missing, world.out)
