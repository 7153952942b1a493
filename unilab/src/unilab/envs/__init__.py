"""Environments, and the one factory that makes them."""

from unilab.envs.cfg import ManagerBasedRlEnvCfg, ViewerCfg
from unilab.envs.factory import EnvFactory, make_manager_based_rl_env
from unilab.envs.manager_based import ManagerBasedRlEnv
from unilab.envs.registry import list_tasks, register_task
from unilab.envs.rng import ManagerRng
from unilab.envs.torch_env import TorchEnv, TorchEnvState
