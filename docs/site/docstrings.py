"""An extension of Griffe, which reads the docstrings for the API reference."""

import inspect
import re

import griffe

_STEP_FOLDERS = "augpad.steps.", "augpad.timm."


class ForReaders(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.is_class and obj.docstring and obj.path.startswith(_STEP_FOLDERS):
            _add_declared(obj, griffe.dynamic_import(obj.path))
        if obj.docstring:  # which ends with its example
            obj.docstring.value = re.sub(
                r"^>>> .*", r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M | re.S
            )

    def on_function_instance(self, *, func, **_):
        """The annotations are private aliases, which would tell a reader nothing."""
        for parameter in func.parameters:
            parameter.annotation = None

    def on_class_members(self, *, cls, **_):
        """A declared argument is in the signature, and needs no entry as an attribute."""
        for name in _DECLARED.get(cls.path, ()):
            cls.members.pop(name, None)


_DECLARED = {}


def _add_declared(obj, step):
    """A step's constructor and its list of arguments are made when its class is."""
    if "_declared" not in vars(step):
        return
    parameters = inspect.signature(step.__init__).parameters.values()
    obj.docstring.value, _DECLARED[obj.path] = step.__doc__, [each.name for each in parameters]
    described = [
        griffe.Parameter(
            each.name,
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else repr(each.default),
        )
        for each in parameters
    ]
    obj.set_member(
        "__init__", griffe.Function("__init__", parameters=griffe.Parameters(*described))
    )
