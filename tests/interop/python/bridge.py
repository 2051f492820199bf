"""Moves DLPack capsules to and from the library that bridge.cpp builds, whose path is the first argument."""
import ctypes
import sys

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64".split()
CAPSULE_NAMES = {"legacy": b"dltensor", "versioned": b"dltensor_versioned"}
USED_NAMES = {form: b"used_" + name for form, name in CAPSULE_NAMES.items()}

library = ctypes.CDLL(sys.argv.pop(1))
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_New.restype = ctypes.py_object


def call(name, *arguments):
    function = getattr(library, name)
    function.restype = ctypes.c_char_p
    if message := function(*arguments):
        raise RuntimeError(message.decode())


class Offer:
    """What `from_dlpack` takes: a capsule, and the device of its tensor."""

    def __init__(self, capsule, device):
        self.capsule, self.device = capsule, device

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return self.device


def forms_of(array):
    """The forms of DLPack that the array's library writes."""
    try:
        array.__dlpack__(max_version=(1, 0))
    except TypeError:
        return ["legacy"]
    return ["legacy", "versioned"]


def exchange(name, form, array, argument, **wishes):
    """Gives the array to one of the library's functions, and offers the tensor that comes back."""
    if form == "versioned":
        wishes["max_version"] = (1, 0)
    capsule = ctypes.py_object(array.__dlpack__(**wishes))
    given = ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, CAPSULE_NAMES[form]))
    python.PyCapsule_SetName(capsule, USED_NAMES[form])
    back = ctypes.c_void_p()
    call(f"{name}_{form}", given, ctypes.byref(back), argument)
    return Offer(python.PyCapsule_New(back, CAPSULE_NAMES[form], None), array.__dlpack_device__())
