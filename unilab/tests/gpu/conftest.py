import pretend_gpu
import pytest


@pytest.fixture
def gpu(request):
    """The counts of a pretend `cuda:0`, which is there for the length of the test."""
    needs_warp = request.node.get_closest_marker("engine") is not None
    with pretend_gpu.installed(warp=needs_warp) as counts:
        yield counts
