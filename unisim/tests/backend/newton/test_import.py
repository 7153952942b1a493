"""A scene that Newton would simulate as something else is refused by name."""

import pytest

from unisim import EntitySpec, SceneSpec, UnsupportedError, create_backend

pytestmark = pytest.mark.engine(name="newton")

BALL = '<geom name="g" size=".1" pos=".2 0 0"/>'


@pytest.mark.filterwarnings("ignore:MJCF body")
@pytest.mark.parametrize(
    ("body", "rest", "named"),
    [
        (f'<joint name="h" axis="0 1 0"/><joint name="s" type="slide"/>{BALL}', "", "joint 'e/h'"),
        (f'<joint name="a"/><joint name="b" pos=".1 0 0" armature="1"/>{BALL}', "", "'e/b"),
        (f'<joint name="j" damping=".1 .2"/>{BALL}', "", "dof_dampingpoly"),
        (
            f'<geom type="plane" size="1 1 1"/><body name="c"><joint name="j"/>{BALL}</body>',
            "",
            "plane geom in body 'e/b'",
        ),
        (
            f'<joint name="j"/>{BALL}',
            '<actuator><motor joint="j" delay=".01" nsample="3"/></actuator>',
            "actuator delays",
        ),
    ],
)
def test_a_feature_that_the_importer_changes_is_refused(body, rest, named):
    source = f'<mujoco><worldbody><body name="b">{body}</body></worldbody>{rest}</mujoco>'
    scene = SceneSpec(entities=[EntitySpec(name="e", source=source)])
    backend = create_backend("newton", scene, 1, device="cpu")
    with pytest.raises(UnsupportedError, match=named):
        backend.materialize()
