"""`python -m unisim_contracts`, the same as `unisim-conformance`."""

from unisim_contracts.cli import main

raise SystemExit(main())
