import subprocess

import jobs
import pytest

import unilab as ul
from unilab.runs.run_folder import RunFolder

pytestmark = pytest.mark.slow

SMALL = ["env.scene.num_envs=4", "algo.num_steps_per_env=4", "training.device=cpu"]
SMALL += ["algo.num_learning_epochs=1", "algo.num_mini_batches=1"]


def first_iteration(folder):
    settings = [*SMALL, "training.max_iterations=1", f"training.run_dir={folder}"]
    ul.train(ul.load_run("cartpole", settings))
    return RunFolder(folder).latest_checkpoint()


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("Mounting is not allowed.")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(("iterations", "victim"), [(2, "iteration_000002"), (99, "tfevents")])
def test_a_full_disk_leaves_the_last_checkpoint_whole(small_disk, iterations, victim):
    last, filler = first_iteration(small_disk / "run"), small_disk / "filler"
    whole = last.read_bytes()
    with filler.open("wb", buffering=0) as file:
        file.truncate(file.write(bytes(2**20)) - 16384)
    with pytest.raises(ul.RunError, match=f"Cannot write '.*{victim}.*': No space left"):
        ul.resume(small_disk / "run", [f"training.max_iterations={iterations}"])
    assert list(last.parent.iterdir()) == [last] and last.read_bytes() == whole
    filler.unlink()
    assert ul.resume(small_disk / "run", ["training.max_iterations=2"]).iteration == 2


@pytest.mark.parametrize(("iterations", "victim"), [(2, "iteration_000002"), (99, "tfevents")])
def test_a_write_that_fails_stops_every_rank_with_the_cause(tmp_path, iterations, victim):
    last = first_iteration(tmp_path / "home" / "run")
    whole, words = last.read_bytes(), ["--resume=run", f"training.max_iterations={iterations}"]
    homes = [tmp_path / "home", tmp_path / "other"]
    statuses, outputs = jobs.launch(homes, jobs.command_with_small_files, 16384, *words)
    assert statuses == [1, 1]
    for text in outputs:
        assert victim in text and "File too large" in text and "Traceback" not in text
    assert list(last.parent.iterdir()) == [last] and last.read_bytes() == whole
