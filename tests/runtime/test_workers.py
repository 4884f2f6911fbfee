import asyncio
import os
import subprocess
import sys
from functools import partial

import pytest

from support import jobs
from support.processes import descendants, ended, until
from weightlint.records import MissingPackage, UsageError, WeightlintError
from weightlint.runtime import files
from weightlint.runtime.pool import Pool
from weightlint.runtime.worker import Worker, WorkerDied, WorkerTimeout


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.stop()


@pytest.fixture
def pool():
    pool = Pool()
    yield pool
    pool.close()


def test_a_job_that_prints_or_prompts_does_not_disturb_the_pipes(worker):
    assert worker.call(jobs.noisy, 60) == b""
    assert worker.call(os.getpid, 60) == worker.call(os.getpid, 60) != os.getpid()


def test_what_a_job_read_counts_as_read_by_the_caller(worker, tmp_path):
    (tmp_path / "a").write_text("one")
    with files.recording() as stamps:
        assert worker.call(partial(jobs.read, tmp_path / "a"), 60) == "one"
    assert files.unchanged(stamps)
    (tmp_path / "a").write_text("three")
    assert not files.unchanged(stamps)


def test_errors_arrive_as_sentences(worker, tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        worker.call(partial(files.existing, tmp_path / "a"), 60)
    with pytest.raises(MissingPackage, match="a_package_that_nobody_has"):
        worker.call(jobs.need_a_package, 60)
    with pytest.raises(WeightlintError, match="Unexpected ValueError"):
        worker.call(partial(int, "x"), 60)


@pytest.mark.parametrize(("job", "error"), [(jobs.spin, WorkerTimeout), (partial(os._exit, 1), WorkerDied)])
def test_the_next_job_runs_after_a_hang_or_a_crash(worker, job, error):
    first = worker.call(os.getpid, 60)
    with pytest.raises(error):
        worker.call(job, 2)
    assert worker.call(os.getpid, 60) != first


def test_a_module_in_the_working_folder_shadows_nothing(worker, tmp_path, monkeypatch):
    for name in ("tokenize", "pickle", "queue"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    assert worker.call(partial(abs, -1), 60) == 1


def test_busy_descendants_end_when_their_ancestor_is_killed():
    script = "from support import jobs; jobs.Worker().call(jobs.spin_in_a_grandchild, 600)"
    parent = subprocess.Popen(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    )
    until(lambda: len(descendants(parent.pid)) >= 2)
    family = descendants(parent.pid)
    parent.kill()
    parent.wait()
    until(lambda: ended(family))


def test_a_slow_job_holds_up_no_other_job_on_its_subject(pool, tmp_path):
    async def scenario():
        slow = asyncio.create_task(pool.run(partial(jobs.wait_for, tmp_path / "go"), "file", "slow"))
        await asyncio.sleep(0)
        quick = await pool.run(os.getpid, "file", "quick")
        (tmp_path / "go").touch()
        return quick, await slow

    quick, slow = asyncio.run(scenario())
    assert quick != slow


def test_a_cancelled_job_tidies_up_and_its_lane_goes_on(pool, tmp_path):
    async def scenario():
        reported = asyncio.Event()
        job = partial(jobs.count, 10_000, tmp_path / "tidied")
        task = asyncio.create_task(pool.run(job, "file", "count", lambda *_: reported.set()))
        await reported.wait()
        task.cancel()
        result = await pool.run(partial(jobs.count, 2), "file", "count")
        await asyncio.to_thread(until, (tmp_path / "tidied").exists)
        return result

    assert asyncio.run(scenario()) == 2


def test_a_cancelled_job_that_never_reports_is_killed(pool):
    async def scenario():
        pid = await pool.run(os.getpid, "file", "spin")
        family = [process for process in descendants(os.getpid()) if process.pid == pid]
        task = asyncio.create_task(pool.run(jobs.spin, "file", "spin"))
        await asyncio.sleep(0.1)
        task.cancel()
        await asyncio.to_thread(until, lambda: ended(family))
        return family

    assert len(asyncio.run(scenario())) == 1
