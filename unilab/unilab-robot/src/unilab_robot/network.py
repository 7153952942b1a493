"""Runs an export's ONNX file for one robot."""

from __future__ import annotations

import numpy as np
import onnxruntime

from unilab_robot.errors import RobotError
from unilab_robot.manifest import Manifest


class Network:
    """It keeps a recurrent policy's state from one call to the next."""

    def __init__(self, manifest: Manifest, num_inputs: int, num_actions: int) -> None:
        path, options = manifest.folder / "policy.onnx", onnxruntime.SessionOptions()
        # Waking other threads takes longer than a small network does.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                str(path), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # The runtime's errors share no other base.
            raise RobotError(f"Cannot load '{path}': {error}") from None
        self._state = manifest.keys.get("recurrent_state")
        self._outputs = ["actions", "next_state"] if self._state else ["actions"]
        inputs = {node.name: node.shape for node in self._session.get_inputs()}
        outputs = {node.name: node.shape for node in self._session.get_outputs()}
        found = {name: shape[1:] for name, shape in {**inputs, **outputs}.items()}
        wanted = {"obs": [num_inputs], "actions": [num_actions]}
        if self._state:
            wanted["state"] = wanted["next_state"] = [self._state["size"]]
        if found != wanted:
            raise RobotError(
                f"'{path}' has the inputs and outputs {found}, and the manifest beside it describes"
                f" {wanted}. They are from different exports. Copy the whole folder again."
            )
        batch = inputs["obs"][0]
        self._obs = np.zeros((batch if isinstance(batch, int) else 1, num_inputs), np.float32)
        self.reset()
        self(self._obs[0])  # The first call allocates, and is many times slower.
        self.reset()

    def reset(self) -> None:
        self._feed = {"obs": self._obs}
        if self._state:
            self._feed["state"] = np.zeros((len(self._obs), self._state["size"]), np.float32)

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        self._obs[:] = obs
        actions, *state = self._session.run(self._outputs, self._feed)
        if state:
            (self._feed["state"],) = state
        return np.asarray(actions[0], dtype=float)
