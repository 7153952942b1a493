"""`python -m unilab_robot`."""

import sys

from unilab_robot.cli import main

sys.exit(main())
