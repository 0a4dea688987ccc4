"""workers.py ROCTX_LIBRARY START_METHOD join|terminate

Starts three workers, each of which makes 100 marks inside the range "work".
"""

import ctypes
import multiprocessing
import sys
import time
from multiprocessing.synchronize import Barrier

library, method, ending = sys.argv[1:]
roctx = ctypes.CDLL(library)


def work(done: Barrier) -> None:
    roctx.roctxRangePushA(b"work")
    for _ in range(100):
        roctx.roctxMarkA(b"item")
    done.wait()
    if ending == "terminate":
        time.sleep(60)
    roctx.roctxRangePop()


def main() -> None:
    roctx.roctxMarkA(b"parent")
    multiprocessing.set_start_method(method)
    done = multiprocessing.Barrier(4)
    workers = [multiprocessing.Process(target=work, args=(done,)) for _ in range(3)]
    for worker in workers:
        worker.start()
    done.wait()
    for worker in workers:
        if ending == "terminate":
            worker.terminate()
        worker.join()


if __name__ == "__main__":
    main()
