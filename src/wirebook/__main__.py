"""`python -m wirebook`: the command line, for when its script is not on the PATH."""

from wirebook.cli import main

raise SystemExit(main())
