"""An extension of Griffe, which reads the docstrings for the API reference."""

import re

import griffe


class ForReaders(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:  # which ends with its example
            obj.docstring.value = re.sub(
                r"^>>> .*", r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M | re.S
            )

    def on_function_instance(self, *, func, **_):
        """The annotations are private aliases, which would tell a reader nothing."""
        for parameter in func.parameters:
            parameter.annotation = None
