"""Opens each library that is named with ctypes, as vLLM does, and prints what that calls itself."""

import ctypes
import sys


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_byte * 128),)


for count, path in enumerate(sys.argv[1:], 1):
    library = ctypes.CDLL(path)
    unique, world, pair = UniqueId(), ctypes.c_void_p(), (ctypes.c_void_p * 2)()
    for _ in range(count):
        library.ncclGetUniqueId(ctypes.byref(unique))
    library.ncclCommInitRank(ctypes.byref(world), 8, unique, 5)
    library.ncclCommInitAll(pair, 2, None)
    for communicator in (world, *map(ctypes.c_void_p, pair)):
        library.ncclAllReduce(None, None, ctypes.c_size_t(count), 0, 0, communicator, None)
    library.ncclGetErrorString.restype = ctypes.c_char_p
    print(library.ncclGetErrorString(0).decode(), hasattr(library, "ncclReduce"))
