"""Metadata, views, the life cycle and declarations."""

from __future__ import annotations

import dataclasses

import numpy as np
import torch

from unisim import (
    ANY_TIME,
    CONTACT_FIELDS,
    CONTACT_REDUCTIONS,
    FORCE_FIELDS,
    MODEL_FIELDS,
    SENSOR_PREFIX,
    ContactSensorSpec,
    InvalidRequestError,
    ObjectRef,
    UnsupportedError,
)
from unisim_contracts import scenes, states
from unisim_contracts.checks import (
    EXACT,
    Tolerance,
    expect,
    expect_close,
    expect_refusal,
    expect_same,
)
from unisim_contracts.clause import Finding, clause
from unisim_contracts.oracle import model_field
from unisim_contracts.rig import to_array
from unisim_contracts.subject import Lacks, Subject


@clause
def metadata(subject: Subject) -> None:
    """Sensor names and widths, and the defaults of model fields, are the model's."""
    backend = subject.entities.backend
    model = backend.scene.model
    widths = {model.sensor(i).name: int(model.sensor_dim[i]) for i in range(model.nsensor)}
    inventory = {name: sensor.width for name, sensor in backend.get_sensor_inventory().items()}
    expect(inventory == widths, f"The sensors\nexpected: {widths}\nactual:   {inventory}")
    names = backend.get_sensor_names()
    expect(names == tuple(widths), f"The sensor names\nexpected: {[*widths]}\nactual:   {names}")
    for field in MODEL_FIELDS:
        compiled = [model_field(backend.scene.models[i], field) for i in backend.scene.row_model]
        actual = subject.entities.default(field)
        expect_close(f"The default '{field}'", actual, compiled, Tolerance(0, 1e-6))


@clause
def life_cycle(subject: Subject) -> None:
    """Views show the default state before and after `materialize`, which happens once."""
    rig, unloaded = subject.entities, subject.declared
    keys = ["qpos", "qvel", "ctrl", *rig.state_keys]
    keyframe = rig.oracle.predict({"qpos": rig.default("qpos")}, keys)
    for when, views in zip(("Before", "After"), subject.first_views, strict=True):
        rig.expect(f"{when} materialize", views, keyframe)
    with expect_refusal("A second materialize", InvalidRequestError):
        rig.backend.materialize()
    with expect_refusal("A step before materialize", InvalidRequestError, "materialize"):
        unloaded.step(unloaded.get_default("ctrl"))


@clause
def stable_views(subject: Subject) -> None:
    """A view keeps its storage, shape, dtype and device through steps, resets and restores."""
    rig = subject.entities
    rig.expect_stable()
    rig.restart(**states.airborne(rig, subject.rng("stable views")))
    rig.expect_stable()
    saved = rig.backend.state_dict()
    rig.step()
    rig.expect_stable()
    rig.backend.load_state_dict(saved)
    rig.expect_stable()


@clause
def late_binding(subject: Subject) -> None:
    """A view bound in mid-episode is right at once, and disturbs no other view and no future."""
    rig = subject.physics
    qpos, qvel = rig.default("qpos"), rig.default("qvel")
    block = rig.info.entity("block")
    qpos[:, block.root_qpos.start + 2] = 2
    qvel[:, block.root_qvel] = subject.rng("late binding").uniform(-2, 2, (len(qvel), 6))
    rig.restart(qpos=qpos, qvel=qvel)
    undisturbed = rig.step(8)

    rig.restart(qpos=qpos, qvel=qvel)
    before = rig.step(6)
    sensors = [SENSOR_PREFIX + name for name in rig.info.sensors if name.startswith("late_")]
    rig.bind("body_pos", "body_lin_vel", "site_pos", "site_ang_vel", "world:block", *sensors)
    rig.expect_stable()
    expect_same("A late binding changed another view", rig.read(), before)
    rig.expect_current("Just after a late binding")
    after = rig.step(2)
    what = "A late binding changed the future"
    expect_same(what, after, undisturbed, tolerance=subject.twin_tolerance)
    rig.expect_current("A step after a late binding")
    if "sensor:late_contact" in after:
        weight = rig.info.bodies[rig.body("heavy_stool/stool")].mass * scenes.GRAVITY
        force = after["sensor:late_contact"]
        expect_close("A late contact sensor", force, [0, 0, -weight], Tolerance(0, 0.05))


@clause
def sensor_views(subject: Subject) -> None:
    """A view of several sensors holds them in the order asked for, and a wrong name is refused."""
    rig = subject.entities
    names = list(rig.info.sensors)[::-2]
    view = rig.backend.bind_sensor_data(names)
    rig.restart()
    now = rig.step()
    parts = [now[SENSOR_PREFIX + name] for name in names]
    expect_close(f"The view of {names}", to_array(view.read()), np.hstack(parts), EXACT)
    with expect_refusal("Binding an unknown sensor", InvalidRequestError, "no_such_sensor"):
        rig.backend.bind_sensor_data([names[0], "no_such_sensor"])


@clause
def undeclared_refused(subject: Subject) -> None:
    """Whatever the backend does not declare raises an error that names the backend."""
    backend, name = subject.declared, subject.profile.name
    scene, allowed = backend.get_scene_capabilities(), backend.get_dr_capabilities()
    for field in set(FORCE_FIELDS) - scene.fields:
        with expect_refusal(f"The undeclared view '{field}'", UnsupportedError, name):
            backend.get_view(field)
    for field in (*MODEL_FIELDS, "push", "body_wrench"):
        for when in ANY_TIME - allowed.fields.get(field, frozenset()):
            with expect_refusal(f"Declaring '{field}' at {when}", UnsupportedError, name):
                backend.declare_model_fields([field], when)
        if field != "push" and field not in allowed.fields:
            with expect_refusal(f"Writing the undeclared '{field}'", UnsupportedError, name):
                backend.bind_packed_reset().stage(field, None, backend.get_default(field))

    box = ObjectRef("body", "object/box")
    contacts = [
        ContactSensorSpec(name=f"{reduce}_{field}", primary=box, fields=(field,), reduce=reduce)
        for reduce in CONTACT_REDUCTIONS
        for field in CONTACT_FIELDS
        if field not in scene.contact_fields or reduce not in scene.contact_reductions
    ]
    probe = subject.create(dataclasses.replace(scenes.entity_scene(None), sensors=contacts))
    for sensor in contacts:
        with expect_refusal(f"The undeclared contact '{sensor.name}'", UnsupportedError, name):
            probe.bind_sensor_data([sensor.name])

    play, live = backend.get_play_capabilities(), subject.entities.backend
    if not play.native_video:
        with expect_refusal("The undeclared render", UnsupportedError, name):
            live.render(0, 32, 24)
    if not play.native_viewer:
        with expect_refusal("The undeclared open_viewer", UnsupportedError, name):
            live.open_viewer()


@clause
def playback(subject: Subject) -> Finding | None:
    """The playback state is a copy of the environment's, and a native renderer gives an image."""
    rig = subject.entities
    play = rig.backend.get_play_capabilities()
    now = rig.restart(**states.airborne(rig, subject.rng("playback")))
    if play.native_video:
        image = rig.backend.render(3, 32, 24)
        found = (tuple(image.shape), image.dtype)
        wanted = ((24, 32, 3), torch.uint8)
        expect(found == wanted, f"A rendered frame\nexpected: {wanted}\nactual:   {found}")
    if not play.state_playback:
        with expect_refusal("The undeclared get_playback_state", UnsupportedError):
            rig.backend.get_playback_state(3)
        raise Lacks("state_playback is not declared")
    state = rig.backend.get_playback_state(3)
    rig.step()
    for field in ("qpos", "mocap_pos", "mocap_quat"):
        expect_close(f"The playback '{field}'", to_array(state[field]), now[field][3], EXACT)
    return Finding(note="The native viewer was not opened.") if play.native_viewer else None


CLAUSES = (
    metadata,
    life_cycle,
    stable_views,
    late_binding,
    sensor_views,
    undeclared_refused,
    playback,
)
