"""The curriculum manager: terms that change the task as episodes end."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor

from unilab.config.state import FreeForm
from unilab.managers.base import Log, ManagerBase, ManagerTermBaseCfg
from unilab.rows import rows_for
from unisim import Rows

if TYPE_CHECKING:
    from unilab.envs import ManagerBasedRlEnv


@dataclass(kw_only=True)
class CurriculumTermCfg(ManagerTermBaseCfg):
    """A curriculum term, called as `func(env, env_ids, **params)` before those environments reset.

    It returns a scalar to log, a dict of them, or `None`.
    """

    leading_args = 2


class CurriculumManager(ManagerBase[CurriculumTermCfg]):
    """Runs the curriculum terms before each reset."""

    kind = "Curriculum"
    _stored_state: ClassVar = {"latest": FreeForm("_latest")}

    def __init__(self, cfg: Mapping[str, CurriculumTermCfg | None], env: ManagerBasedRlEnv) -> None:
        super().__init__(cfg, env)
        self._latest: dict[str, Any] = {}

    def compute(self, env_ids: Rows = None) -> None:
        """Runs every term on environments that are about to reset, and hold their final state."""
        mask = self._env.mask(env_ids)
        for name in self._cfgs:
            self._env.fusion.host_work(functools.partial(self._run, name, mask))

    def _run(self, name: str, mask: Tensor) -> None:
        cfg = self._cfgs[name]
        if (rows := rows_for(cfg.func, mask)) is not None:
            self._latest[name] = self._call(name, cfg, rows)

    def numbers_to_log(self) -> Log:
        """The latest results that are not tensors."""
        return {label: x for label, x in self._results() if not isinstance(x, Tensor)}

    def _end_episode(self, mask: Tensor) -> Log:
        return {label: x.clone() if isinstance(x, Tensor) else x for label, x in self._results()}

    def _results(self) -> Iterator[tuple[str, Any]]:
        for name, state in self._latest.items():
            items = state.items() if isinstance(state, dict) else [(None, state)]
            for key, value in items:
                if value is not None:
                    label = f"Curriculum/{name}" if key is None else f"Curriculum/{name}/{key}"
                    yield label, value
