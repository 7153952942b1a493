"""`python -m unilab`."""

import sys

from unilab.cli import main

sys.exit(main())
