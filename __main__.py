"""`python -m parcelcrop`, the same as the `parcelcrop` command."""

from .core.cli import main

raise SystemExit(main())
