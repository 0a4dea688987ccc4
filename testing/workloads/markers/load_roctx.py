"""Uses the ROCTx library whose path is given, as Python packages do: through `dlopen`."""

import ctypes
import sys

roctx = ctypes.CDLL(sys.argv[1])
assert roctx.roctxRangePushA(b"from Python") == 0
roctx.roctxMarkA(b"a mark")
assert roctx.roctxRangePop() == 0
print(hasattr(roctx, "roctxProfilerPause"))
