"""Stores a trained export for these tests, without its meshes: python renew.py EXPORT go2"""

import json
import shutil
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import mujoco

source, target = Path(sys.argv[1]), Path(__file__).with_name(sys.argv[2])
target.mkdir(exist_ok=True)
shutil.copy(source / "policy.onnx", target)
manifest = json.loads((source / "manifest.json").read_text())
(target / "manifest.json").write_text(json.dumps(manifest) + "\n")

model = ET.parse(source / "model.xml")
for parent in list(model.iter()):
    for child in list(parent):
        if child.tag == "mesh" or "mesh" in child.attrib:
            parent.remove(child)
model.write(target / "model.xml")
whole, bare = (mujoco.MjModel.from_xml_path(str(path / "model.xml")) for path in (source, target))
assert (whole.body_mass == bare.body_mass).all()
