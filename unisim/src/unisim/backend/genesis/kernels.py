"""Kernels that give Genesis's substep MuJoCo's rules for actuators, wrenches and contacts.

They work on the engine's own arrays, which have environments last, and on tensors that have
environments first. Annotations are read when a kernel is compiled, so they must not be postponed.
"""

from typing import Any

import quadrants as qd
from genesis.utils import array_class

Array: Any = qd.types.ndarray()

GAIN, BIAS, STIFFNESS, DAMPING, GEAR, CTRL_LOW, CTRL_HIGH, FORCE_LOW, FORCE_HIGH = range(9)
"""Columns of the table of actuators."""

SPRING, JOINT_LOW, JOINT_HIGH = range(3)
"""Columns of the table of degrees of freedom."""

FRICTION, SOFTNESS, PRIORITY, CONDIM = 0, 3, 10, 11
"""Where each part starts in the table of surfaces."""

MIN_FRICTION = 0.01
"""Genesis's own floor. Below it, a friction pyramid is too stiff for single precision."""


@qd.kernel
def actuate(
    ctrl: Array,
    actuators: Array,
    addresses: Array,
    dofs: Array,
    actuator_force: Array,
    qfrc_actuator: Array,
    state: array_class.DynState,
    info: array_class.DynInfo,
    rigid: array_class.RigidInfo,
) -> None:
    """Sums the actuators on each joint, where Genesis has one servo without gear or control range.

    That servo is left with no gain and no velocity error. Its bias then carries the force, and its
    damping only the slope that the integrator treats implicitly.
    """
    for row in range(ctrl.shape[0]):
        for dof in range(dofs.shape[1]):
            qfrc_actuator[row, dof] = 0.0
            info.dofs.act_bias[dof, row][2] = 0.0
        for i in range(ctrl.shape[1]):
            dof, gear = addresses[i, 1], actuators[row, i, GEAR]
            control = qd.math.clamp(
                ctrl[row, i], actuators[row, i, CTRL_LOW], actuators[row, i, CTRL_HIGH]
            )
            force = (
                actuators[row, i, GAIN] * control
                + actuators[row, i, BIAS]
                - actuators[row, i, STIFFNESS] * gear * rigid.qpos[addresses[i, 0], row]
                - actuators[row, i, DAMPING] * gear * state.dofs.vel[dof, row]
            )
            low, high = actuators[row, i, FORCE_LOW], actuators[row, i, FORCE_HIGH]
            if low < force < high:
                info.dofs.act_bias[dof, row][2] -= actuators[row, i, DAMPING] * gear * gear
            actuator_force[row, i] = qd.math.clamp(force, low, high)
            qfrc_actuator[row, dof] += gear * actuator_force[row, i]
        for dof in range(dofs.shape[1]):
            low, high = dofs[row, dof, JOINT_LOW], dofs[row, dof, JOINT_HIGH]
            if not low < qfrc_actuator[row, dof] < high:
                qfrc_actuator[row, dof] = qd.math.clamp(qfrc_actuator[row, dof], low, high)
                info.dofs.act_bias[dof, row][2] = 0.0
            info.dofs.act_bias[dof, row][0] = qfrc_actuator[row, dof] + dofs[row, dof, SPRING]
            state.dofs.ctrl_vel[dof, row] = state.dofs.vel[dof, row]


@qd.kernel
def load_bodies(
    loads: Array,
    motion: Array,
    state: array_class.DynState,
    info: array_class.DynInfo,
    rigid: array_class.RigidInfo,
) -> None:
    """Applies `loads` (force, torque, gravity compensation) at each centre of mass.

    It also keeps in `motion` what the substep's accelerations will refer to: each body's
    quaternion, its angular and linear velocity at its tree's centre of mass, and its offset.
    """
    for row, body in qd.ndrange(loads.shape[0], loads.shape[1]):
        weight = info.links.inertial_mass[body, row] * rigid.gravity[row]
        force = qd.Vector([loads[row, body, k] for k in qd.static(range(3))])
        force -= loads[row, body, 6] * weight
        torque = qd.Vector([loads[row, body, 3 + k] for k in qd.static(range(3))])
        # Genesis keeps them negated, about the centre of mass of the whole tree.
        state.links.cfrc_applied_vel[body, row] = -force
        state.links.cfrc_applied_ang[body, row] = -torque - state.links.i_pos[body, row].cross(
            force
        )
        offset = state.links.pos[body, row] - state.links.root_COM[body, row]
        for k in qd.static(range(4)):
            motion[row, body, k] = state.links.quat[body, row][k]
        for k in qd.static(range(3)):
            motion[row, body, 4 + k] = state.links.cd_ang[body, row][k]
            motion[row, body, 7 + k] = state.links.cd_vel[body, row][k]
            motion[row, body, 10 + k] = offset[k]


@qd.kernel
def mix_surfaces(surfaces: Array, scene_geom: Array, collider: array_class.ColliderState) -> None:
    """Sets each contact's friction and softness by priority and `condim`, which Genesis lacks."""
    for row in range(surfaces.shape[0]):
        for i in range(collider.n_contacts[row]):
            slot = collider.contact_sort_idx[i, row]
            a = scene_geom[collider.contact_data.geom_a[slot, row]]
            b = scene_geom[collider.contact_data.geom_b[slot, row]]
            if surfaces[row, a, PRIORITY] > surfaces[row, b, PRIORITY]:
                b = a
            elif surfaces[row, a, PRIORITY] < surfaces[row, b, PRIORITY]:
                a = b
            condim = qd.max(surfaces[row, a, CONDIM], surfaces[row, b, CONDIM])
            friction = qd.Vector.zero(qd.f32, 3)
            for k, least in qd.static(enumerate((3, 4, 6))):
                if condim >= least:
                    friction[k] = qd.max(
                        surfaces[row, a, FRICTION + k], surfaces[row, b, FRICTION + k]
                    )
            collider.contact_data.friction[slot, row] = qd.max(friction[0], MIN_FRICTION)
            collider.contact_data.friction_torsional[slot, row] = friction[1]
            collider.contact_data.friction_rolling[slot, row] = friction[2]
            for k in qd.static(range(7)):
                collider.contact_data.sol_params[slot, row][k] = 0.5 * (
                    surfaces[row, a, SOFTNESS + k] + surfaces[row, b, SOFTNESS + k]
                )


@qd.kernel
def list_contacts(
    scene_geom: Array,
    geoms: Array,
    vectors: Array,
    dist: Array,
    collider: array_class.ColliderState,
) -> None:
    """Fills a `ContactList`, whose position, normal and force are stacked in `vectors`."""
    for row, i in qd.ndrange(geoms.shape[0], geoms.shape[1]):
        geoms[row, i, 0], geoms[row, i, 1] = -1, -1
        if i < collider.n_contacts[row]:
            slot = collider.contact_sort_idx[i, row]
            geoms[row, i, 0] = scene_geom[collider.contact_data.geom_a[slot, row]]
            geoms[row, i, 1] = scene_geom[collider.contact_data.geom_b[slot, row]]
            dist[row, i] = -collider.contact_data.penetration[slot, row]
            for k in qd.static(range(3)):
                vectors[0, row, i, k] = collider.contact_data.pos[slot, row][k]
                vectors[1, row, i, k] = -collider.contact_data.normal[slot, row][k]
                vectors[2, row, i, k] = collider.contact_data.force[slot, row][k]
