"""Other libraries count only once the program has imported them."""

import sys
from typing import Any


def imported(name: str) -> Any:
    """The module, or None if it is not imported, or if another thread is still importing it.

    Once a value of the library's is at hand, `sys.modules[name]` is safe too.
    """
    module = sys.modules.get(name)
    if module is None or getattr(module.__spec__, "_initializing", False):  # as importlib asks
        return None
    return module
