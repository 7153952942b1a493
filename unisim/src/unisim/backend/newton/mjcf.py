"""Writes a compiled scene as the MJCF that Newton imports.

MuJoCo's own text keeps six digits, leaves out defaults that Newton's importer fills differently,
and names asset files. So the tree of bodies is written again from the compiled model, in full.
"""

from __future__ import annotations

import itertools
import xml.etree.ElementTree as ET
from typing import Any

import mujoco
import numpy as np

from unisim import ComposedScene, UnsupportedError

_JOINT_ARRAYS = {
    "pos": "jnt_pos",
    "axis": "jnt_axis",
    "range": "jnt_range",
    "margin": "jnt_margin",
    "stiffness": "jnt_stiffness",
    "solreflimit": "jnt_solref",
    "solimplimit": "jnt_solimp",
}
_DOF_ARRAYS = {
    "armature": "dof_armature",
    "damping": "dof_damping",
    "frictionloss": "dof_frictionloss",
    "solreffriction": "dof_solref",
    "solimpfriction": "dof_solimp",
}
_GEOM_ATTRIBUTES = (
    *("pos", "quat", "size", "contype", "conaffinity", "condim", "priority"),
    *("friction", "solref", "solimp", "margin", "gap"),
)
_ACTUATOR_ATTRIBUTES = ("gear", "dynprm", "gainprm", "biasprm", "ctrlrange", "forcerange")
_KEPT_SECTIONS = ("compiler", "default", "contact", "equality", "tendon", "actuator")


def label(kind: str, index: int) -> str:
    """The name under which Newton knows a body, joint, geom or site. It rewrites others."""
    return f"{kind}{index}"


def write_mjcf(scene: ComposedScene, variant: int) -> str:
    """The text of `scene.models[variant]`, without its sensors and options."""
    model = scene.models[variant]
    root = ET.Element("mujoco")
    for section in ET.fromstring(scene.build(variant)[0].to_xml()):
        if section.tag in _KEPT_SECTIONS:
            root.append(section)
            _rename_references(model, section)
    for i, actuator in enumerate(root.findall("actuator/*")):
        if actuator.tag == "general":
            for name in _ACTUATOR_ATTRIBUTES:
                actuator.set(name, _text(getattr(model, f"actuator_{name}")[i]))
    _add_assets(model, ET.SubElement(root, "asset"))
    _filter_parents(model, root)

    bodies = [ET.SubElement(root, "worldbody")]
    for i in range(1, model.nbody):
        bodies.append(_add_body(model, i, bodies[model.body_parentid[i]]))
    for i in range(model.njnt):
        _add_joint(model, i, bodies[model.jnt_bodyid[i]])
    for i in range(model.ngeom):
        _add_geom(model, i, bodies)
    for i in range(model.nsite):
        shape = {name: getattr(model, f"site_{name}")[i] for name in ("pos", "quat", "size")}
        kind = _word(mujoco.mjtGeom, model.site_type[i])
        _add(bodies[model.site_bodyid[i]], "site", name=label("site", i), type=kind, **shape)
    return ET.tostring(root, encoding="unicode")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else " ".join(map(repr, np.ravel(value).tolist()))


def _word(enum: Any, value: int) -> str:
    return str(enum(int(value)).name.split("_", 1)[1].lower())


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _add(parent: ET.Element, tag: str, **attributes: Any) -> ET.Element:
    return ET.SubElement(parent, tag, {name: _text(value) for name, value in attributes.items()})


def _rename_references(model: mujoco.MjModel, section: ET.Element) -> None:
    for element in section.iter():
        for attribute, name in element.items():
            for kind in ("body", "joint", "geom", "site"):
                if kind in attribute and (kind, name) != ("body", "world"):
                    element.set(attribute, label(kind, getattr(model, kind)(name).id))


def _add_assets(model: mujoco.MjModel, assets: ET.Element) -> None:
    for i in range(model.nmesh):
        vertex = model.mesh_vert[model.mesh_vertadr[i] :][: model.mesh_vertnum[i]]
        face = model.mesh_face[model.mesh_faceadr[i] :][: model.mesh_facenum[i]]
        if model.mesh_graphadr[i] >= 0:
            # What collides is the hull, which the model may have had simplified.
            graph = model.mesh_graph[model.mesh_graphadr[i] :]
            corners, faces = graph[:2]
            used, face = np.unique(
                graph[2 + 3 * (corners + faces) :][: 3 * faces], return_inverse=True
            )
            vertex = vertex[used]
        _add(assets, "mesh", name=label("mesh", i), vertex=vertex, face=face, maxhullvert=-1)
    for i, field in enumerate(map(model.hfield, range(model.nhfield))):
        grid = {"nrow": field.nrow, "ncol": field.ncol, "size": field.size}
        # The text runs from the far edge to the near one.
        _add(assets, "hfield", name=label("hfield", i), elevation=field.data[::-1], **grid)


def _filter_parents(model: mujoco.MjModel, root: ET.Element) -> None:
    """Spells out MuJoCo's rule, by which a link does collide with a base that is fixed."""
    _add(ET.SubElement(root, "option"), "flag", filterparent="disable")
    contact = root.find("contact")
    contact = ET.SubElement(root, "contact") if contact is None else contact
    weld = model.body_weldid
    for a, b in itertools.combinations(np.unique(model.geom_bodyid).tolist(), 2):
        groups = sorted((weld[a], weld[b]))
        if groups[0] and groups[0] == weld[model.body_parentid[groups[1]]]:
            _add(contact, "exclude", body1=label("body", a), body2=label("body", b))


def _add_body(model: mujoco.MjModel, i: int, parent: ET.Element) -> ET.Element:
    view = model.body(i)
    pose = {"pos": view.pos, "quat": view.quat}
    body = _add(parent, "body", name=label("body", i), gravcomp=model.body_gravcomp[i], **pose)
    _add(body, "inertial", pos=view.ipos, quat=view.iquat, mass=view.mass, diaginertia=view.inertia)
    return body


def _add_joint(model: mujoco.MjModel, i: int, body: ET.Element) -> None:
    kind, dof, adr = (
        _word(mujoco.mjtJoint, model.jnt_type[i]),
        model.jnt_dofadr[i],
        model.jnt_qposadr[i],
    )
    values = {name: getattr(model, array)[dof] for name, array in _DOF_ARRAYS.items()}
    if kind != "free":
        values |= {name: getattr(model, array)[i] for name, array in _JOINT_ARRAYS.items()}
        values |= {"ref": model.qpos0[adr], "springref": model.qpos_spring[adr]}
        values |= {"actuatorgravcomp": _flag(model.jnt_actgravcomp[i])}
        values |= {"limited": _flag(model.jnt_limited[i])}
        if model.jnt_actfrclimited[i]:
            values |= {"actuatorfrclimited": "true", "actuatorfrcrange": model.jnt_actfrcrange[i]}
    _add(body, "joint", name=label("joint", i), type=kind, **values)


def _add_geom(model: mujoco.MjModel, i: int, bodies: list[ET.Element]) -> None:
    kind, body = _word(mujoco.mjtGeom, model.geom_type[i]), model.geom_bodyid[i]
    values = {name: getattr(model, f"geom_{name}")[i] for name in _GEOM_ATTRIBUTES}
    if kind in ("mesh", "hfield"):
        values[kind] = label(kind, model.geom_dataid[i])
        del values["size"]
    if kind in ("plane", "hfield") and body:
        # Newton has these in the world alone, whose frame the terrain's body shares.
        if model.body(body).name != "terrain":
            raise UnsupportedError(
                f"Backend 'newton' does not support a {kind} geom in body"
                f" '{model.body(body).name}'. Declare it as the scene's terrain, or use a box."
            )
        body = 0
    _add(bodies[body], "geom", name=label("geom", i), type=kind, **values)
