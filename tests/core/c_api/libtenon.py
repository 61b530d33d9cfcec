"""host.h for ctypes, with each function's signature read from its pin."""

import ctypes as c
import os
import re
from pathlib import Path

import numpy as np

LIBRARY = c.CDLL(os.environ["LIBTENON"])
SCALARS = {"int32_t": c.c_int32, "int64_t": c.c_int64, "size_t": c.c_size_t}
SCALARS |= {"TenonDType": c.c_int32, "TenonStatus": c.c_int32, "void": None}
DTYPES = {5: np.int64, 12: np.float32}
INT64, FLOAT32 = DTYPES
INVALID_INPUT, UNSUPPORTED, CANCELLED, OUT_OF_MEMORY, IO_ERROR = 2, 3, 4, 5, 7

# The types of each function's parameters, by its name.
PARAMETERS = {}
PINS = Path(__file__).with_name("pins.txt").read_text()
for name, result, listed in re.findall(r"^(tenon_\w+) is ([^(]+) \((.*)\)$", PINS, re.M):
    PARAMETERS[name] = re.sub(r"\(\*\w+\)\(.*?\)", "*", listed).split(", ")
    function = getattr(LIBRARY, name)
    function.restype = c.c_char_p if result == "const char*" else SCALARS.get(result, c.c_void_p)
    function.argtypes = [SCALARS.get(kind, c.c_void_p) for kind in PARAMETERS[name]]


def struct(**fields):
    """A struct that sets its own size, if it starts with one."""

    class Struct(c.Structure):
        _fields_ = list(fields.items())

        def __init__(self, *values, **named):
            sized = {"struct_size": c.sizeof(self)} if "struct_size" in fields else {}
            super().__init__(*values, **(sized | named))

    return Struct


U32, I32, I64, TEXT, ANY = c.c_uint32, c.c_int32, c.c_int64, c.c_char_p, c.c_void_p
LOG = c.CFUNCTYPE(None, ANY, I32, TEXT)
ALLOCATE = c.CFUNCTYPE(ANY, ANY, c.c_size_t, c.c_size_t)
DEALLOCATE = c.CFUNCTYPE(None, ANY, ANY, c.c_size_t)
RUN_TASKS = c.CFUNCTYPE(None, ANY, I32, c.CFUNCTYPE(None, ANY, I32), ANY)

Pair = struct(first=TEXT, second=TEXT)
Binding = struct(name=TEXT, array=ANY)
PluginInfo = struct(struct_size=U32, name=TEXT, version=TEXT, path=TEXT, status=TEXT, reason=TEXT)
RunOptions = struct(struct_size=U32, timeout=c.c_double, stop=ANY)
Tensor = struct(struct_size=U32, kind=I32, dtype=I32, rank=I32, shape=c.POINTER(I64))
Attribute = struct(
    struct_size=U32, kind=I32, name=TEXT, integer=I64, real=c.c_double, data=ANY, count=I64
)
Port = struct(
    struct_size=U32,
    kind=I32,
    name=TEXT,
    dtype=I32,
    rank=I32,
    shape=c.POINTER(I64),
    size_names=c.POINTER(TEXT),
)
CompileOptions = struct(
    struct_size=U32,
    mode=I32,
    device=TEXT,
    plan_cache_size=I32,
    state_count=I32,
    state=c.POINTER(Pair),
)
RuntimeOptions = struct(
    struct_size=U32,
    threads=I32,
    memory_budget=I64,
    skips_installed_plugins=U32,
    strict_placement=U32,
    plugin_folder_count=I32,
    plugin_option_count=I32,
    plugin_folders=ANY,
    plugin_options=ANY,
    user=ANY,
    log=LOG,
    allocate=ALLOCATE,
    deallocate=DEALLOCATE,
    run_tasks=RUN_TASKS,
)


class Failure(Exception):
    def __init__(self, error):
        super().__init__(LIBRARY.tenon_error_message(error).decode())
        self.code = LIBRARY.tenon_error_code(error)
        LIBRARY.tenon_release(error)


def call(name, *arguments):
    pointed = [c.byref(each) if isinstance(each, c.Structure) else each for each in arguments]
    if error := getattr(LIBRARY, f"tenon_{name}")(*pointed):
        raise Failure(error)


def result_of(name, *arguments, kind=ANY):
    """Calls a function whose last parameter takes its result."""
    result = kind()
    call(name, *arguments, c.byref(result))
    return result


def listed(kind, *items):
    return (kind * len(items))(*items)


def array_of(runtime, elements):
    array = np.asarray(elements, np.float32)
    shape = listed(I64, *array.shape)
    return result_of("array_copy", runtime, None, FLOAT32, array.ndim, shape, array.ctypes.data)


def elements_of(array):
    tensor = result_of("array_describe", array, kind=c.POINTER(Tensor))[0]
    elements = np.empty(tensor.shape[: tensor.rank], DTYPES[tensor.dtype])
    call("array_read", array, tensor.dtype, elements.ctypes.data, elements.nbytes)
    return elements.tolist()
