import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import unilab
from unilab.training.logs.events import EventFile, event_files, read_curves
from unilab.training.logs.window import EpisodeWindow


def iteration(*returns):
    means = {"Train/mean_return": sum(returns) / len(returns)} if returns else {}
    counts = {"Train/episodes": len(returns), "Episode_Termination/fell": len(returns)}
    return means | counts | {"Loss/value": sum(returns)}


def test_a_window_weighs_each_episode_alike_and_forgets_old_ones():
    window = EpisodeWindow(4)
    shown = [window.average(iteration(*ends)) for ends in [(10,), (1, 2, 3), (), (6,), (7,) * 4]]
    assert [figures.get("Train/mean_return") for figures in shown] == [10, 4, None, 3, 7]
    assert [figures["Episode_Termination/fell"] for figures in shown] == [1, 2, 4 / 3, 4 / 3, 4]
    assert [figures["Train/episodes"] for figures in shown] == [1, 3, 0, 1, 4]
    assert [figures["Loss/value"] for figures in shown] == [10, 6, 0, 6, 28]


def test_a_run_logs_means_over_its_window_and_with_none_each_iteration_alone(tmp_path):
    def curves(window):
        settings = ["training.max_iterations=3", "env.scene.num_envs=8", "env.episode_length_s=0.5"]
        settings += [f"training.episode_window={window}", f"training.run_dir={tmp_path}/{window}"]
        return read_curves(unilab.train(unilab.load_run("cartpole", settings)).run_dir)

    raw, smooth = curves(0), curves(1000)
    counts = raw["Train/episodes"]
    for tag in ("Train/mean_return", "Episode_Reward/pole_angle"):
        mean = sum(raw[tag][i] * count for i, count in counts.items()) / sum(counts.values())
        assert smooth[tag][3] == pytest.approx(mean) and raw[tag][3] != pytest.approx(mean)


def test_curves_are_read_as_tensorboard_shows_them_after_a_kill_and_a_resume(tmp_path):
    first = EventFile(tmp_path, 0)
    for step in range(1, 6):
        first.add(step, {"a": step, "b": -step})
    (path,) = event_files(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    assert read_curves(tmp_path)["a"] == {1: 1, 2: 2, 3: 3, 4: 4}

    EventFile(tmp_path, 2).add(3, {"a": 30})
    shown = EventAccumulator(str(tmp_path)).Reload()
    assert read_curves(tmp_path) == {"a": {1: 1, 2: 2, 3: 30}, "b": {1: -1, 2: -2}}
    assert read_curves(tmp_path) == {t: {e.step: e.value for e in shown.Scalars(t)} for t in "ab"}
