"""Objects that version 0.1.0 (commit 5fae66b) stored, with the results that it gave for them.

`cases` lists the objects, `uses` runs them, and `make` wrote `tests/fixtures/version_0_1.tar.xz`
from both. That archive is never regenerated, so the inputs and calls in `uses` never change either.
"""
