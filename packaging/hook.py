"""Has cargo build the command and the extension, and puts both in the wheel."""

import json
import os
import platform
import shutil
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        built = build(self.root)
        # Only a build against an old glibc, as `packaging/build` makes, may claim manylinux.
        system = os.getenv("WAVETAP_PLATFORM", f"linux_{platform.machine()}")
        build_data.update(pure_python=False, tag=f"cp310-abi3-{system}")
        build_data["force_include"][built["wavetap_python"]] = "wavetap/_core.abi3.so"
        build_data["shared_scripts"][built["wavetap"]] = "wavetap"


def build(root: str) -> dict[str, str]:
    """Gives each target's file. Both are built at once, so what they share is compiled once."""
    if not shutil.which("cargo"):
        raise SystemExit("Building wavetap needs Rust (https://rustup.rs) and a C compiler.")
    command = ["cargo", *os.getenv("WAVETAP_CARGO", "build --release").split(), "--locked"]
    command += ["--package=wavetap", "--package=wavetap-python"]
    command += ["--message-format=json-render-diagnostics"]
    lines = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, check=True).stdout
    artifacts = [one for one in map(json.loads, lines.splitlines()) if "filenames" in one]
    return {one["target"]["name"]: one["filenames"][0] for one in artifacts}
