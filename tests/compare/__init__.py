"""Compares this augpad with the released one, on random cases that use the public API alone.

A case is a function of its number: it makes a few calls, and `trial.py` sums up each outcome. The
released commit records those sums, and any later commit is checked against the record.

`tests/fixtures/released.xz` is such a record and is never regenerated. So what a case number means
must not change, and neither may the names in `foreign.py`, which its pickles hold.
"""
