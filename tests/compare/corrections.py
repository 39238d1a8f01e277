"""The released results that were wrong, and so may differ.

A correction is a function of a `Call` and the released `Summary`. Its docstring gives the reason.
The rest of a case is not compared after a corrected call, whose draws may differ.
"""

CORRECTIONS = []
