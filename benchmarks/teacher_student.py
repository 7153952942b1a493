"""Trains a Go2 teacher that sees the ground, and distils it into a blind recurrent student.

    python benchmarks/teacher_student.py FOLDER [--teacher RUN] [key=value ...]

The teacher starts from a run on flat ground, whose time counts. It must cross 8 cm stairs, up and
down, as in `rough_ground.py`. Both policies then play the same 256 episodes, on all levels of the
terrain alike. Last, `unilab_robot` drives the student's export in plain MuJoCo.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import torch
from common import FINE_TUNING, train_to, verdict
from rough_ground import EPISODES, NEEDED, crossings

import unilab
import unilab_robot

TASK, MINUTES, SHARE = "go2_joystick", 30, 0.9
TEACHER = ["terrain=rough", "algo.actor_groups=[actor,critic]", *FINE_TUNING]
STUDENT = ["terrain=rough", "algo=distill", "algo.actor_rnn.type=gru", *FINE_TUNING]
SPEED, SECONDS = 0.5, 10


def mean_return(folder: Path) -> float:
    run = unilab.TrainedRun(folder, ["env.scene.terrain.max_init_terrain_level=null"])
    return unilab.evaluate(run, episodes=256)["return"]


def walk_export(folder: Path) -> tuple[float, bool]:
    """The mean forward speed that the export reaches on its own terrain, and whether it fell."""
    policy = unilab_robot.Policy(folder)
    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    data, manifest = mujoco.MjData(model), policy.manifest
    mujoco.mj_resetDataKeyframe(model, data, model.key("default").id)
    joints = {name.rpartition("/")[2]: data.joint(name) for name in manifest["joints"]}
    (action,) = manifest["actions"]
    motors = dict(zip(action["joints"], map(data.actuator, action["actuators"]), strict=True))
    root, speeds, fell = data.body(manifest["root_body"]), [], False
    for _ in range(round(SECONDS / policy.step_dt)):
        position = {name: joint.qpos.item() for name, joint in joints.items()}
        velocity = {name: joint.qvel.item() for name, joint in joints.items()}
        readings = unilab_robot.Readings(position, velocity, data.qpos[3:7], data.qvel[3:6])
        targets = policy(readings, (SPEED, 0, 0))
        for name, motor in motors.items():
            motor.ctrl = targets[name.rpartition("/")[2]].position
        mujoco.mj_step(model, data, manifest["decimation"])
        speeds.append(data.qvel[:3] @ root.xmat[::3])
        fell |= root.xmat[8] < 0.5
    return float(np.mean(speeds)), fell


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every run")
    parser.add_argument("--teacher", type=Path, help="take this one, and time only its student")
    parser.add_argument("--teacher-iterations", type=int, default=600)
    parser.add_argument("--student-iterations", type=int, default=400)
    args = parser.parse_intermixed_args()
    is_timed, start, teacher = not args.folder.exists(), time.perf_counter(), args.teacher
    if teacher is None:
        flat = train_to(args.folder / "flat", TASK, args.overrides)
        own = [
            f"training.init_from={flat}",
            f"algo.settle_iteration={args.teacher_iterations * 9 // 10 or 1}",
        ]
        settings = [*TEACHER, *own, *args.overrides]
        teacher = train_to(args.folder / "teacher", TASK, settings, args.teacher_iterations)
    own = [
        f"algo.teacher={teacher}",
        f"algo.settle_iteration={args.student_iterations * 4 // 5 or 1}",
    ]
    settings = [*STUDENT, *own, *args.overrides]
    student = train_to(args.folder / "student", TASK, settings, args.student_iterations)
    minutes = (time.perf_counter() - start) / 60

    torch.set_num_threads(1)
    up, down, *_ = crossings(str(teacher), 0.08, 0.27)
    taught, learned = mean_return(teacher), mean_return(student)
    with tempfile.TemporaryDirectory() as scratch:
        speed, fell = walk_export(unilab.export(unilab.TrainedRun(student), Path(scratch, "out")))
    checks = [
        (f"teacher: {up} up and {down} down of {EPISODES}", min(up, down) >= NEEDED, f"{NEEDED}"),
        (f"returns: {learned:.1f} of {taught:.1f}", learned >= SHARE * taught, f"{SHARE:.0%}"),
        (f"export: {speed:.2f} m/s, fell: {fell}", speed > SPEED / 2 and not fell, "a walk"),
    ]
    if is_timed and args.teacher is None:
        checks.append((f"training: {minutes:.1f} minutes", minutes <= MINUTES, f"{MINUTES}"))
    else:
        print(f"training: {minutes:.1f} minutes, beside what had been trained before. Not judged.")
    for figure, holds, target in checks:
        print(f"{figure}, which {verdict(holds, target)}")
    sys.exit(not all(holds for _, holds, _ in checks))
