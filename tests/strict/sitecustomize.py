"""Makes `AugpadWarning` an error in the programs that the tests start, without importing augpad."""

import warnings

show = warnings.showwarning


def show_or_raise(message, category, *rest):
    if category.__name__ == "AugpadWarning":
        raise message
    show(message, category, *rest)


warnings.showwarning = show_or_raise
