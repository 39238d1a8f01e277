"""Stand-ins for NVRTC and for the driver, which build a kernel's text with g++ and run that.

With AUGPAD_SANITIZE_KERNELS=1 the build has both sanitizers, whose runtime must be preloaded.
"""

import contextlib
import ctypes
import enum
import functools
import hashlib
import os
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

TESTS = Path(__file__).parent
COMPILER = "g++", "-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-pipe"
FLAGS = "-Wall", "-Werror", "-Wno-unknown-pragmas", "-Wno-missing-braces", "-fno-strict-aliasing"
if os.environ.get("AUGPAD_SANITIZE_KERNELS"):
    FLAGS += "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-g1"


class Status(enum.IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    COMPILATION = 6
    INVALID_CONTEXT = 201
    LAUNCH_FAILED = 719


def _loaded(code, **options):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "library.so")).write_bytes(code)
        return ctypes.PyDLL(path, **options)  # it keeps the GIL, so launches take turns


def _built(source, folder, *flags):
    """The library's bytes, and the compiler's complaints."""
    library = Path(folder, "library.so")
    command = [*COMPILER, *flags, f"-I{folder}", TESTS / source, "-o", library]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    return b"" if done.returncode else library.read_bytes(), done.stderr


@functools.cache
def _run_grid():
    with tempfile.TemporaryDirectory() as folder:
        code, log = _built("host_threads.cpp", folder, "-O1", "-fcf-protection=none")
    assert code, log.decode()
    function = _loaded(code, mode=ctypes.RTLD_GLOBAL).run_grid
    function.argtypes = ctypes.c_void_p, ctypes.c_void_p, *[ctypes.c_uint] * 3
    function.restype = ctypes.c_bool
    return function


class Compiler:
    """`edit` may change the files of each program, which it gets by name."""

    def __init__(self, edit=None):
        self.edit, self.texts = edit, []

    def nvrtcVersion(self):
        recipe = (TESTS / "host_kernel.cpp").read_bytes(), COMPILER, FLAGS
        return Status.SUCCESS, "g++", hashlib.sha256(repr(recipe).encode()).hexdigest()

    def nvrtcCreateProgram(self, text, name, count, contents, names):
        self.texts.append(text)
        files = {name: text} | dict(zip(names[:count], contents, strict=True))
        return Status.SUCCESS, SimpleNamespace(files=self.edit(files) if self.edit else files)

    def nvrtcCompileProgram(self, program, count, options):
        with tempfile.TemporaryDirectory() as folder:
            for name, content in program.files.items():
                (path := Path(folder, name.decode())).parent.mkdir(exist_ok=True)
                path.write_bytes(content)
            program.code, program.log = _built("host_kernel.cpp", folder, *FLAGS)
        return (Status.SUCCESS if program.code else Status.COMPILATION,)

    def nvrtcGetProgramLogSize(self, program):
        return Status.SUCCESS, len(program.log)

    def nvrtcGetProgramLog(self, program, log):
        log[:] = program.log
        return (Status.SUCCESS,)

    def nvrtcGetCUBINSize(self, program):
        return Status.SUCCESS, len(program.code)

    def nvrtcGetCUBIN(self, program, code):
        code[:] = program.code
        return (Status.SUCCESS,)

    def nvrtcDestroyProgram(self, program):
        return (Status.SUCCESS,)


class Driver:
    """It refuses what a real one does. `on_launch` is told each launch's stream."""

    def __init__(self, on_launch):
        self.on_launch, self._thread = on_launch, threading.local()

    @property
    def contexts(self):
        """This thread's stack, which starts empty as a new thread's does."""
        return vars(self._thread).setdefault("contexts", [])

    def cuDeviceGet(self, ordinal):
        return Status.SUCCESS, ordinal

    def cuDevicePrimaryCtxRetain(self, device):
        return Status.SUCCESS, ("context", device)

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)
        return (Status.SUCCESS,)

    def cuCtxPopCurrent(self):
        return Status.SUCCESS, self.contexts.pop()

    def cuModuleLoadData(self, code):
        if not self.contexts:
            return Status.INVALID_CONTEXT, None
        _run_grid()  # which has what the kernel calls
        return Status.SUCCESS, (_loaded(code), self.contexts[-1])

    def cuModuleGetFunction(self, module, name):
        library, context = module
        with contextlib.suppress(AttributeError):
            return Status.SUCCESS, library[name.decode()] and (library.run_thread, context)
        return Status.INVALID_VALUE, None

    def cuLaunchKernel(self, function, *given):
        blocks, *more, threads, rows, layers, shared_bytes, stream, arguments, extra = given
        entry, context = function
        if self.contexts[-1:] != [context]:
            return (Status.INVALID_CONTEXT,)
        is_in_range = 0 < blocks < 2**31 and threads <= 1024 and shared_bytes <= (48 - 8) * 1024
        if not is_in_range or {*more, rows, layers} != {1} or extra:
            return (Status.INVALID_VALUE,)
        self.on_launch(stream)
        argument = ctypes.c_void_p.from_address(arguments)
        has_ended = _run_grid()(entry, argument, blocks, threads, shared_bytes)
        return (Status.SUCCESS if has_ended else Status.LAUNCH_FAILED,)
