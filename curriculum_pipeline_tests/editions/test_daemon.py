from curriculum_pipeline import verify
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.editions.daemon import daemon, launched
from curriculum_pipeline_tests.editions.world import FIRST, SECOND
from curriculum_pipeline_tests.services import wait_until


def test_the_daemon_reads_only_a_second_dump(world):
    world.drop(FIRST, "a.parquet", 1)
    world.make()
    published = corpora.contents(world.edition(1))
    watch = world.watch_file(sensor=True, cron="* * * * *", poll_seconds=1, quiet_minutes=0.05)
    with daemon(watch) as instance:
        wait_until(lambda: "new_dumps_sensor" in watch.with_suffix(".log").read_text(), 300)
        world.drop(SECOND, "b.parquet", 2)
        wait_until(lambda: world.latest() == 2 and launched(instance)[-1].dagster_run.is_finished, 600)
        runs = [record.dagster_run for record in launched(instance)]
    assert [run.job_name for run in runs] == ["take_in_dumps", "read_new_parts", "read_new_parts", "publish_edition"]
    assert all(run.is_success for run in runs)
    assert sorted(world.parts_read()) == ["a", "b", "held"]
    assert corpora.contents(world.edition(1)) == published
    assert verify(world.edition(2)).passed
