"""Write a robot-learning task once, then train and check it on any physics engine.

Each name loads on first use, so that importing this package, and `unilab --help`, take no time.
"""

import lazy_loader

from unilab._install_check import require_own_unisim
from unilab._renamed import refuse_mjlab_name

require_own_unisim()

__version__ = "0.1.0+core"

# The public names are listed in `__init__.pyi`.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    refuse_mjlab_name(name)
    return _load(name)
