import awkward as aw
import pytest
import torch

import unilab as ul
from unilab.runs.checkpoint import load_checkpoint, save_checkpoint

STATE = {
    "a": {0: torch.arange(6.0).view(2, 3).T, "0": torch.tensor(True), "empty": torch.zeros(0, 2)},
    "b": [(1, 0.1, None, "x"), float("inf"), 2**70],
}


def test_nested_state_keeps_its_types(tmp_path):
    save_checkpoint(tmp_path / "c", STATE)
    loaded = load_checkpoint(tmp_path / "c")
    aw.assert_same(loaded, STATE)
    assert loaded["b"] == STATE["b"]


def test_a_file_that_is_cut_or_altered_anywhere_is_refused(tmp_path):
    path = tmp_path / "c"
    save_checkpoint(path, STATE)
    whole = path.read_bytes()
    spoiled = [whole[:size] for size in range(0, len(whole), 7)]
    spoiled += [whole[:-3] + b"\x55" + whole[-2:], whole.replace(b"0.1", b"0.2")]
    for content in spoiled:
        path.write_bytes(content)
        with pytest.raises(ul.RunError, match="cut off or damaged"):
            load_checkpoint(path)


def test_a_pickle_is_never_loaded(tmp_path):
    torch.save(STATE, tmp_path / "c")
    with pytest.raises(ul.RunError, match="damaged"):
        load_checkpoint(tmp_path / "c")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    save_checkpoint(tmp_path / "c", STATE)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ul.RunError, match="No space left"):
        save_checkpoint(tmp_path / "c", {})
    aw.assert_same(load_checkpoint(tmp_path / "c"), STATE)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
