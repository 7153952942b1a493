"""Adapters that are each broken in one way, with the clause that must catch them."""

import copy
import dataclasses

import mujoco
import numpy as np
import torch

from unisim import MODEL_FIELDS, STRUCTURE_FIELDS, CapacityError, InvalidRequestError
from unisim.backend.mujoco.adapter import MujocoBackend
from unisim.scene.terrain import HeightGrid

GALLERY = []
ALL = slice(None)


def caught_by(clause):
    def add(adapter):
        GALLERY.append((adapter, clause))
        return adapter

    return add


def rotate(quats, vectors, inverse=False):
    axis = quats[..., 1:] * (-1 if inverse else 1)
    return vectors + 2 * np.cross(axis, np.cross(axis, vectors) + quats[..., :1] * vectors)


class Misloaded(MujocoBackend):
    """Steps a model that `spoil` has changed. The scene's own, which is the oracle, stays whole."""

    def _load(self):
        scene = self.scene
        self.scene = copy.copy(scene)
        self.scene.models = tuple(copy.copy(model) for model in scene.models)
        for model in self.scene.models:
            self.spoil(model)
        super()._load()
        self.scene = scene


class Translated(MujocoBackend):
    """Has a convention of its own for the state, both ways, so that a round trip hides it."""

    def _read(self, field, rows):
        if field not in ("qpos", "qvel"):
            return super()._read(field, rows)
        qpos, qvel = (MujocoBackend._read(self, f, rows).copy() for f in ("qpos", "qvel"))
        self.translate(qpos, qvel, inward=False)
        return qpos if field == "qpos" else qvel

    def _write_state(self, rows, qpos, qvel):
        self.translate(qpos, qvel, inward=True)
        super()._write_state(rows, qpos, qvel)


class MisreadSensor(MujocoBackend):
    def _read(self, field, rows):
        values = super()._read(field, rows)
        if field.startswith("sensor:"):
            values = values.copy()
            self.misread(self.info.sensor(field.removeprefix("sensor:")), values, rows)
        return values


# Interface.


@caught_by("metadata")
class SortsSensorNames(MujocoBackend):
    def get_sensor_names(self):
        return tuple(sorted(super().get_sensor_names()))


@caught_by("life-cycle")
class MaterializesTwice(MujocoBackend):
    def materialize(self):
        if not self.is_materialized:
            super().materialize()


@caught_by("stable-views")
class HandsOutCopies(MujocoBackend):
    def get_body_state(self, entity, frame="world"):
        return super().get_body_state(entity, frame).clone()


@caught_by("late-binding")
class FillsLateViewsOnTheNextStep(MujocoBackend):
    def _publish_late(self, field):
        pass


@caught_by("sensor-views")
class BindsSensorsInModelOrder(MujocoBackend):
    def bind_sensor_data(self, names, substeps=None):
        ordered = sorted(names, key=lambda name: self.info.sensor(name).adr)
        return super().bind_sensor_data(ordered, substeps)


@caught_by("undeclared-refused")
class RendersBlackWithoutDeclaring(MujocoBackend):
    def render(self, row, width, height):
        return torch.zeros(height, width, 3, dtype=torch.uint8)


@caught_by("playback")
class PlaysBackTheFirstRow(MujocoBackend):
    def get_playback_state(self, row):
        return super().get_playback_state(0)


# Kinematics.


@caught_by("quaternion-order")
class SpeaksXyzw(Translated):
    def translate(self, qpos, qvel, inward):
        qpos[:, 3:7] = np.roll(qpos[:, 3:7], 1 if inward else -1, axis=1)

    def _read(self, field, rows):
        values = super()._read(field, rows)
        return np.roll(values, -1, axis=-1) if field == "body_quat" else values


@caught_by("velocity-frames")
class ReadsSpinInWorldFrameAndWritesItInBodyFrame(Translated):
    def translate(self, qpos, qvel, inward):
        if not inward:
            qvel[:, 3:6] = rotate(qpos[:, 3:7], qvel[:, 3:6])


@caught_by("velocity-frames")
class ReportsTheVelocityOfTheCentreOfMass(MujocoBackend):
    def _read(self, field, rows):
        values = super()._read(field, rows)
        if field != "body_lin_vel":
            return values
        arm = rotate(super()._read("body_quat", rows), self.scene.model.body_ipos)
        return values + np.cross(super()._read("body_ang_vel", rows), arm)


@caught_by("joint-order")
class NumbersJointsBreadthFirst(Translated):
    def translate(self, qpos, qvel, inward):
        order = np.array([0, 2, 4, 1, 3])
        order = order.argsort() if inward else order
        qpos[:, 7:12], qvel[:, 6:11] = qpos[:, 7 + order], qvel[:, 6 + order]


@caught_by("frame-states")
class DropsSiteOffsets(Misloaded):
    def spoil(self, model):
        model.site_pos[:] = 0


@caught_by("state-sensors")
class IgnoresSensorCutoffs(Misloaded):
    def spoil(self, model):
        model.sensor_cutoff[model.sensor_type == mujoco.mjtSensor.mjSENS_GYRO.value] = 0


@caught_by("fresh-after-step")
class LagsOneSubstep(MujocoBackend):
    def _advance(self, substeps, last):
        self._batch.step(None, substeps - 1) if substeps > 1 else None
        self._batch.step(None, 1)
        self._keep_forces(ALL)


# Dynamics and actuation.


@caught_by("free-fall")
class RoundsGravityToTen(Misloaded):
    def spoil(self, model):
        model.opt.gravity[2] = -10


@caught_by("pendulum-period")
class InventsArmature(Misloaded):
    def spoil(self, model):
        hinges = model.jnt_type[model.dof_jntid] == mujoco.mjtJoint.mjJNT_HINGE.value
        model.dof_armature[hinges & (model.dof_armature == 0)] = 3e-4


@caught_by("imu")
class PutsTheImuAtTheBodyOrigin(Misloaded):
    def spoil(self, model):
        model.site("block/imu").pos[:] = 0


@caught_by("articulated-dynamics")
class DropsJointDamping(Misloaded):
    def spoil(self, model):
        model.dof_damping[:] = 0


@caught_by("force-readings")
class ReportsActuatorForceAfterTheGear(MujocoBackend):
    def _read(self, field, rows):
        values = super()._read(field, rows)
        gear = self.scene.model.actuator_gear[:, 0]
        return values * gear if field == "actuator_force" else values


@caught_by("actuator-order")
class TakesControlsInJointOrder(MujocoBackend):
    def _write(self, field, rows, values):
        if field == "ctrl":
            values = values[:, np.argsort(np.argsort([a.joint for a in self.info.actuators]))]
        super()._write(field, rows, values)


@caught_by("servo-steady-state")
class StiffensServos(Misloaded):
    def spoil(self, model):
        servos = model.actuator_biasprm[:, 1] < 0
        model.actuator_gainprm[servos, 0] *= 1.1
        model.actuator_biasprm[servos, 1] *= 1.1


@caught_by("actuator-limits")
class IgnoresControlRanges(Misloaded):
    def spoil(self, model):
        model.actuator_ctrllimited[:] = 0


@caught_by("actuator-limits")
class IgnoresForceRanges(Misloaded):
    def spoil(self, model):
        model.actuator_forcelimited[:] = 0


@caught_by("joint-limits")
class IgnoresJointRanges(Misloaded):
    def spoil(self, model):
        model.jnt_limited[:] = 0


@caught_by("substep-controls")
class HoldsTheLastSubstepsControl(MujocoBackend):
    def step(self, ctrl, substeps=1):
        super().step(ctrl[:, -1] if ctrl.ndim == 3 else ctrl, substeps)


# Contacts.


@caught_by("resting-height")
class RaisesTheGround(Misloaded):
    def spoil(self, model):
        model.body("terrain").pos[2] = 0.005


@caught_by("resting-weight")
class FlipsContactForces(MisreadSensor):
    def misread(self, sensor, values, rows):
        if sensor.contact_fields == ("force",):
            values *= -1


@caught_by("resting-weight")
class IgnoresTheSecondaryOfAContactSensor(Misloaded):
    def spoil(self, model):
        sensor = model.sensor("stool_on_tray").id
        model.sensor_reftype[sensor], model.sensor_refid[sensor] = 0, -1


@caught_by("touch-sensors")
class SumsTouchOverTheWholeBody(Misloaded):
    def spoil(self, model):
        model.site_size[:] = 1


@caught_by("slope-friction")
class MultipliesFrictionCoefficients(Misloaded):
    def spoil(self, model):
        model.geom_friction[:, 0] **= 2


@caught_by("contact-force-frame")
class ReportsForceInTheContactFrame(Misloaded):
    """The normal is moved to the last place, so that a body on the floor reads right."""

    def spoil(self, model):
        for name in ("block_on_any", "stool_on_ground"):
            model.sensor_intprm[model.sensor(name).id, 1] = 0

    def _read(self, field, rows):
        values = super()._read(field, rows)
        return -np.roll(values, -1, axis=1) if field == "sensor:block_on_any" else values


@caught_by("contact-force-frame")
class CountsOnlyNormalForcesInAGrip(MisreadSensor):
    def misread(self, sensor, values, rows):
        if sensor.name.startswith("cube_"):
            values[:, 2] = 0


@caught_by("contact-none")
class PointsNormalsAtThePrimary(MisreadSensor):
    def misread(self, sensor, values, rows):
        if sensor.name == "none":
            values.reshape(len(values), sensor.contact_slots, sensor.width // 4)[..., 11:14] *= -1


def _unreduced(name):
    class Adapter(Misloaded):
        def spoil(self, model):
            model.sensor_intprm[model.sensor(name).id, 1] = 0

    Adapter.__name__ = f"Skips{name.title()}"
    globals()[Adapter.__name__] = caught_by(f"contact-{name}")(Adapter)


for _name in ("mindist", "maxforce", "netforce"):
    _unreduced(_name)


@caught_by("substep-records")
class RecordsSubstepsOutOfOrder(MujocoBackend):
    def _roll_out(self, controls, substeps):
        super()._roll_out(controls, substeps)
        for key in self._bound.records:
            self._mirrors[key][:, [0, 2]] = self._mirrors[key][:, [2, 0]]


# Resets.


@caught_by("fresh-after-reset")
class KeepsOldKinematicsAfterAPartialReset(MujocoBackend):
    def _refresh(self, rows, model_changed):
        if isinstance(rows, slice) or len(rows) == self.num_envs:
            super()._refresh(rows, model_changed)


@caught_by("forces-after-reset")
class KeepsTheLastEpisodesForces(MujocoBackend):
    def _commit_writes(self, writes, fresh):
        old = {field: self._mirrors[field].copy() for field in self._bound.forces}
        super()._commit_writes(writes, fresh)
        for field, values in old.items():
            self._mirrors[field][...] = values


@caught_by("selected-reset")
class SortsRowsButNotTheirValues(MujocoBackend):
    def set_state_tensor(self, rows, qpos, qvel):
        rows = torch.as_tensor(rows)
        super().set_state_tensor(rows if rows.dtype == torch.bool else rows.sort()[0], qpos, qvel)


@caught_by("reset-isolation")
class RefreshesEveryRow(MujocoBackend):
    def _commit_writes(self, writes, fresh):
        super()._commit_writes(writes, fresh)
        self._refresh(ALL, False)
        self._fill(self._bound.native, ALL)


@caught_by("reset-isolation")
class ClearsEveryRowsWarmStart(MujocoBackend):
    def _restart(self, rows):
        super()._restart(rows)
        self._batch.bind("qacc_warmstart")[...] = 0


@caught_by("row-independence")
class LetsRowsCollide(MujocoBackend):
    def _advance(self, substeps, last):
        position = self._batch.bind("qpos")[:, :3]
        apart = position[:, None] - position
        touching = np.linalg.norm(apart, axis=-1, keepdims=True) < 0.16
        self._batch.bind("qvel")[:, :3] += (apart * touching).sum(1)
        super()._advance(substeps, last)


@caught_by("episode-independence")
class KeepsWrenchesAcrossEpisodes(MujocoBackend):
    def _restart(self, rows):
        wrench = self._batch.bind("xfrc_applied")[rows]
        super()._restart(rows)
        self._batch.bind("xfrc_applied")[rows] = wrench

    def _write(self, field, rows, values):
        if field != "body_wrench" or values.any():
            super()._write(field, rows, values)


@caught_by("rejected-transactions")
class CommitsWhatWasStagedBeforeAFault(MujocoBackend):
    def bind_packed_reset(self):
        reset = super().bind_packed_reset()

        def stage(*arguments):
            writes, fresh = reset._staging.writes, reset._staging.fresh
            try:
                type(reset).stage(reset, *arguments)
            except InvalidRequestError:
                self._commit(writes, fresh)
                raise

        reset.stage = stage
        return reset


# Entities.


@caught_by("entity-requests")
class RestoresControlsToJointPositions(MujocoBackend):
    def reset_scene(self, request):
        super().reset_scene(request)
        if request.restore_default_controls and "robot" in request.entities:
            columns = [self.info.joints[a.joint].qpos_adr for a in self.info.actuators]
            self._reset.stage("ctrl", request.rows, self.get_default("qpos")[0, columns])
            self._reset.commit()


@caught_by("variants")
class LoadsOneVariantForEveryRow(MujocoBackend):
    def _load_variants(self):
        pass


@caught_by("kinematic-entities")
class NeverMovesKinematicEntities(MujocoBackend):
    def _write(self, field, rows, values):
        if not field.startswith("mocap"):
            super()._write(field, rows, values)


@caught_by("collision-free-entities")
class LetsTheMirrorPush(MujocoBackend):
    def _advance(self, substeps, last):
        box = self.info.entity("object")
        apart = self._batch.bind("qpos")[:, box.root_qpos][:, :3]
        apart = apart - self._batch.bind("mocap_pos")[:, 0]
        touching = np.linalg.norm(apart, axis=-1, keepdims=True) < 0.06
        self._batch.bind("qvel")[:, box.root_qvel][:, :3] += apart * touching
        super()._advance(substeps, last)


# Randomization.


def _ignoring(ignored, clause):
    class Adapter(MujocoBackend):
        """The view shows the new value, so reading it back proves nothing."""

        def _write(self, field, rows, values):
            if field != ignored:
                super()._write(field, rows, values)

    Adapter.__name__ = f"Ignores{ignored.title().replace('_', '')}"
    globals()[Adapter.__name__] = caught_by(clause)(Adapter)


for _name in MODEL_FIELDS + STRUCTURE_FIELDS:
    _ignoring(_name, f"randomize-{_name.replace('_', '-')}")


@caught_by("randomize-geom-size")
class KeepsStaleBounds(MujocoBackend):
    def _refresh(self, rows, model_changed):
        super()._refresh(rows, False)


@caught_by("jacobians")
class SwapsTheHalvesOfAJacobian(MujocoBackend):
    def get_jacobian(self, frame):
        return super().get_jacobian(frame).roll(3, dims=1)


@caught_by("tendons")
class HalvesTendonVelocities(MujocoBackend):
    def _read(self, field, rows):
        return super()._read(field, rows) / (2 if field == "tendon_velocity" else 1)


@caught_by("tendons")
class DisconnectsTendonServos(Misloaded):
    def spoil(self, model):
        model.actuator_gear[model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON] = 0


@caught_by("terrain-boxes")
class FallsThroughTerrainBoxes(Misloaded):
    def spoil(self, model):
        model.geom_contype[1:4] = model.geom_conaffinity[1:4] = 0


@caught_by("rays")
class SeesEveryGeomGroup(MujocoBackend):
    def _cast_rays(self, rays):
        return super()._cast_rays(dataclasses.replace(rays, groups=tuple(range(6))))


@caught_by("rays")
class ExcludesNoBodyFromRays(MujocoBackend):
    def _cast_rays(self, rays):
        return super()._cast_rays(dataclasses.replace(rays, excluded=(-1,) * len(rays.excluded)))


@caught_by("randomize-actuator-kp")
class SharesGainsBetweenRows(MujocoBackend):
    def _write(self, field, rows, values):
        if field == "actuator_kp":
            rows, values = ALL, values[:1]
        super()._write(field, rows, values)


@caught_by("randomization-baseline")
class ScalesAStoredZeroArmature(MujocoBackend):
    def get_default(self, field):
        return super().get_default(field) * (field != "dof_armature")


@caught_by("randomization-never-compounds")
class AddsOffsetsToTheLastDraw(MujocoBackend):
    def _write(self, field, rows, values):
        if field == "body_ipos":
            values = self._batch.expand(field)[rows] + values - self._defaults.exact(field)[rows]
        super()._write(field, rows, values)


@caught_by("randomized-mass-at-rest")
class KeepsTheConstantsOfTheOldMass(MujocoBackend):
    def _refresh(self, rows, model_changed):
        super()._refresh(rows, False)


@caught_by("pushes")
class WritesStateOnlyWithANewEpisode(MujocoBackend):
    def _commit_writes(self, writes, fresh):
        if fresh is not None or "qvel" not in writes:
            super()._commit_writes(writes, fresh)


@caught_by("external-wrenches")
class AppliesWrenchesInTheBodyFrame(MujocoBackend):
    def _write(self, field, rows, values):
        if field == "body_wrench":
            quat = self._mirrors["body_quat"][rows]
            values = np.concatenate([rotate(quat, part) for part in np.split(values, 2, -1)], -1)
        super()._write(field, rows, values)


# Terrain.


@caught_by("height-scan-plane")
class ScansFromWhereTheFrameWasBound(MujocoBackend):
    def bind_height_scanner(self, frame, offsets, alignment="yaw"):
        scanner = super().bind_height_scanner(frame, offsets, alignment)
        scanner._pos = [pos.clone() for pos in scanner._pos]
        return scanner


@caught_by("height-scan-field")
class ScansTheGridUpsideDown(MujocoBackend):
    def bind_height_scanner(self, frame, offsets, alignment="yaw"):
        scanner = super().bind_height_scanner(frame, offsets, alignment)
        terrain = self.scene.spec.terrain
        scanner._ground._grid = HeightGrid(terrain.heights.flip(0), terrain.size)
        return scanner


@caught_by("height-field-contact")
class LoadsTheGridBackwards(Misloaded):
    def spoil(self, model):
        model.hfield_data[:] = model.hfield_data[::-1].copy()


# Robustness.


@caught_by("divergence-containment")
class RaisesForTheWholeBatch(MujocoBackend):
    def _failed(self):
        if (failed := super()._failed()) is not None and failed.any():
            raise RuntimeError("The simulation is unstable.")


@caught_by("divergence-containment")
class LetsTheEngineResetRowsUnseen(MujocoBackend):
    def _failed(self):
        return None


@caught_by("divergence-recovery")
class KeepsNanInItsWarmStart(MujocoBackend):
    """MuJoCo clears its own, so this keeps one as other engines do."""

    def _load(self):
        super()._load()
        self._warm_start = np.zeros((self.num_envs, 1), np.float32)

    def _write_state(self, rows, qpos, qvel):
        super()._write_state(rows, qpos, qvel)
        with np.errstate(all="ignore"):
            self._warm_start[rows] += 0 * np.square(qvel[:, :1].astype(np.float32))

    def _advance(self, substeps, last):
        self._batch.bind("qvel")[...] += self._warm_start
        super()._advance(substeps, last)


@caught_by("contact-overflow")
class DropsContactsBeyondItsRoom(Misloaded):
    def spoil(self, model):
        lost = slice(1 + self.scene.spec.options.nconmax, None)
        model.geom_contype[lost] = model.geom_conaffinity[lost] = 0


@caught_by("contact-overflow")
class OverflowsWithoutNamingTheSetting(MujocoBackend):
    def _check_capacity(self):
        raise CapacityError("Buffer full.")


@caught_by("checkpoints")
class SavesNoWarmStart(MujocoBackend):
    def _restore(self, state):
        pass


@caught_by("checkpoints")
class SavesItsLiveBuffer(MujocoBackend):
    def _save(self):
        return {"state": torch.from_numpy(self._batch.state)}


class RestoresRoughly(MujocoBackend):
    """It keeps the contract, with a fixed error in each restore."""

    error, growth = 1e-6, 1

    def get_tensor_capabilities(self):
        return dataclasses.replace(super().get_tensor_capabilities(), exact_checkpoints=False)

    def _restore(self, state):
        super()._restore(state)
        self.error *= self.growth
        self._batch.bind("qvel")[...] += self.error


@caught_by("checkpoints")
class RestoresDifferentlyEachTime(RestoresRoughly):
    growth = 2


@caught_by("checkpoints")
class RestoresFarFromTheRun(RestoresRoughly):
    error = 0.3


@caught_by("repeatability")
class AddsUnseededNoise(MujocoBackend):
    scale = 0.1

    def _advance(self, substeps, last):
        qvel = self._batch.bind("qvel")
        qvel *= 1 + np.random.default_rng().normal(0, self.scale, qvel.shape)
        super()._advance(substeps, last)


@caught_by("random-sequences")
class ForgetsModelFieldsWithASelectedReset(MujocoBackend):
    """It takes a randomization and then a reset of the same row, which no fixed clause does."""

    def set_state_tensor(self, rows, qpos, qvel):
        for field in MODEL_FIELDS:
            columns = [0, 1, 3] if field.startswith("actuator_k") else None
            self._reset.randomize(field, rows, 1.0, "scale", columns)
        super().set_state_tensor(rows, qpos, qvel)


@caught_by("reset-isolation")
class LosesOtherRowsWrenchesInAReset(MujocoBackend):
    """No view changes at once, so only the future of a row that was left alone shows it."""

    def _restart(self, rows):
        super()._restart(rows)
        self._batch.bind("xfrc_applied")[...] = 0
