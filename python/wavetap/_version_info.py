"""`version_info`, for the modules that stand in for AMD's."""

from wavetap import _command


def read() -> dict[str, str | int]:
    lines = _command.run("rocprofv3", "--version").splitlines()
    facts = dict(line.strip().split(": ", 1) for line in lines)
    numbers = zip(("major", "minor", "patch"), map(int, facts["version"].split(".")), strict=True)
    return {**facts, **dict(numbers)}
