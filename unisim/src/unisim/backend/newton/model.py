"""Builds a Newton model and solver from a composed scene, and finds where everything went."""

from __future__ import annotations

import itertools
import warnings
from dataclasses import dataclass
from typing import Any

import newton
import numpy as np

from unisim import ComposedScene, UnsupportedError
from unisim.backend.families.warp.capacity import Capacity
from unisim.backend.newton.mjcf import label, write_mjcf


def build_solver(scene: ComposedScene, room: Capacity) -> Any:
    """A solver whose `model` has a world for each environment, on Warp's current device."""
    texts = [write_mjcf(scene, i) for i in range(len(scene.models))]
    options = scene.spec.options
    with warnings.catch_warnings():
        # Newton makes room for the contacts at the start, whatever is asked.
        warnings.filterwarnings("ignore", ".*Value for (nconmax|njmax) is changed")
        # The height fields that it means are in different worlds.
        warnings.filterwarnings("ignore", "Heightfield-vs-heightfield")
        try:
            return newton.solvers.SolverMuJoCo(
                _build_model(scene, texts),
                nconmax=room.nconmax,
                njmax=room.njmax,
                integrator=options.integrator,
                iterations=options.iterations,
                ls_iterations=options.ls_iterations,
                cone=options.cone,
                impratio=options.impratio,
                # MuJoCo's defaults, which Newton's are not.
                enable_multiccd=True,
                run_qacc_smooth=True,
                skip_visual_only_geoms=False,
                kinematic_switchable_roots=False,
            )
        except (NotImplementedError, ValueError) as error:
            raise UnsupportedError(f"Backend 'newton' cannot load this scene: {error}") from error


def _build_model(scene: ComposedScene, texts: list[str]) -> Any:
    variants = [newton.ModelBuilder() for _ in texts]
    for builder, text in zip(variants, texts, strict=True):
        builder.add_mjcf(text, ctrl_direct=True, convert_mjc_equality_constraints=False)
    worlds = newton.ModelBuilder()
    for variant, run in itertools.groupby(scene.row_model.tolist()):
        worlds.replicate(variants[variant], len(list(run)))
    # Validation would give mass to the bodies that have none.
    model = worlds.finalize(skip_validation_inertia=True)
    model.set_gravity(scene.spec.options.gravity)
    return model


@dataclass(frozen=True)
class Layout:
    """Where each element of the scene lies in one world.

    In Newton's own arrays, bodies (less the world), coordinates and actuators keep the scene's
    order. Its solver numbers everything again.
    """

    shapes: np.ndarray
    """Newton's shape for each geom."""
    solver: dict[str, np.ndarray]
    """The solver's index of each `body`, `jnt`, `dof`, `geom`, `site` and `actuator`."""

    @classmethod
    def of(cls, scene: ComposedScene, solver: Any) -> Layout:
        model, theirs = scene.model, solver.mj_model
        labels = solver.model.shape_label[: solver.model.shape_count // scene.num_envs]
        found = {path.rsplit("/", 1)[-1]: i for i, path in enumerate(labels)}
        for kind, count in (("geom", model.ngeom), ("site", model.nsite)):
            for i in range(count):
                if label(kind, i) not in found:
                    raise UnsupportedError(
                        f"Backend 'newton' cannot import {kind} '{getattr(model, kind)(i).name}'."
                        " Give it a primitive or mesh shape."
                    )
        shapes = np.array([found[label("geom", i)] for i in range(model.ngeom)], int)
        sites = [found[label("site", i)] for i in range(model.nsite)]

        def invert(to_newton: Any, wanted: Any, what: str) -> np.ndarray:
            row = [] if to_newton is None else np.atleast_2d(to_newton.numpy())[0].tolist()
            if not set(wanted) <= set(row):
                raise UnsupportedError(f"Backend 'newton' drops some of this scene's {what}.")
            return np.array([row.index(i) for i in wanted], int)

        return cls(
            shapes,
            {
                "body": invert(solver.mjc_body_to_newton, range(-1, model.nbody - 1), "bodies"),
                "jnt": invert(solver.mjc_jnt_to_newton_dof, model.jnt_dofadr, "joints"),
                "dof": invert(solver.mjc_dof_to_newton_dof, range(model.nv), "joints"),
                "geom": invert(solver.mjc_geom_to_newton_shape, shapes, "geoms"),
                "site": np.array([theirs.site(f"{labels[i]}_{i}").id for i in sites], int),
                "actuator": invert(
                    solver.mjc_actuator_to_newton_actuator_idx, range(model.nu), "actuators"
                ),
            },
        )
