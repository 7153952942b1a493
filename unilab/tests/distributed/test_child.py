import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """from unilab.distributed.child import Child

def double(link, number):
    return 2 * number

def work():
    child = Child("The child", keeps_output=False)
    child.import_script()
    child.start(double, 21)
    print(child.wait())
    child.close()

"""


@pytest.mark.parametrize(
    ("ending", "expected"),
    [("if __name__ == '__main__':\n    work()", "42"), ("work()", "Put the script's work under")],
)
def test_a_scripts_functions_reach_the_child_if_its_work_is_guarded(tmp_path, ending, expected):
    (tmp_path / "script.py").write_text(SCRIPT + ending)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert expected in (done.stdout + done.stderr).splitlines()[-1]
