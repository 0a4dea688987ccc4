"""Uses an installed wavetap as a newcomer would. Run by the environment's Python, in an empty folder."""

import os
import subprocess
import sys
from pathlib import Path

import rocpd
import wavetap

PROGRAM = """
import roctx, wavetap

@wavetap.range("step")
def step():
    roctx.mark("inside")

for _ in range(3):
    step()
"""


def main() -> None:
    assert Path(wavetap.__file__).is_relative_to(sys.prefix), wavetap.__file__
    command = Path(sys.prefix, "bin/wavetap")
    with command.open("rb") as file:
        assert file.read(4) == b"\x7fELF", "the command is native"
    assert not list(command.parent.glob("roc*")), "nothing shadows AMD's commands"

    record = [str(command), "record", "-o", "run.wavetap", "--"]
    subprocess.run([*record, sys.executable, "-c", PROGRAM], check=True)
    trace = wavetap.open("run.wavetap")
    assert trace.table("ranges")["name"].to_pylist() == ["step", "inside"] * 3
    assert [row["count"] for row in trace.summary()["markers"]] == [3, 3]
    assert rocpd.connect("run.wavetap").execute("SELECT count(*) FROM regions").fetchone() == (3,)
    subprocess.run([sys.executable, "-m", "rocpd", "summary", "-i", "run.wavetap"], check=True)
    print(f"It works with Python {sys.version.split()[0]} on {os.confstr('CS_GNU_LIBC_VERSION')}.")


if __name__ == "__main__":
    main()
