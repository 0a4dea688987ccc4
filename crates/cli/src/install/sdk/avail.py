"""This machine's GPUs and their counters, under the names of AMD's module `rocprofv3.avail`."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

_BIN = Path(__file__).resolve().parents[4] / "bin"
_CPU, _GPU = 1, 2


class loadLibrary:
    """Callers name AMD's library here. None is needed."""

    libname: str | None = None


def get_library() -> None:
    """No library stands behind this module."""


class counter:
    """One counter of one GPU. Its handle is its name."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.name = self.counter_handle = fields["name"]
        self.description = fields["description"]
        self.dimensions = fields["dimensions"]
        self.is_hw_constant = 0


class basic_counter(counter):
    """An event of a block of the hardware."""

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.block = fields["block"]


class derived_counter(counter):
    """A formula over other counters."""

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.expression = fields["expression"]


def _run(command: str, *arguments: str) -> str:
    """A command that fails has said why, and ends this program as AMD's module would."""
    done = subprocess.run([_BIN / command, *arguments], stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        raise SystemExit(done.returncode)
    return done.stdout.decode()


def _devices() -> list[dict[str, Any]]:
    return list(json.loads(_run("wavetap", "avail", "--json"))["devices"])


def _gpu_indexes() -> dict[int, int]:
    return {it["id"]: it["index"] for it in _devices() if it["kind"] == "GPU"}


def get_agent_info_map() -> dict[int, dict[str, Any]]:
    """Each CPU and GPU, by its handle."""
    return {
        it["id"]: {
            **it["properties"],
            "type": _GPU if it["kind"] == "GPU" else _CPU,
            "name": it["name"],
            "product_name": it["product"],
            "node_id": it["id"],
            "logical_node_type_id": it["index"],
        }
        for it in _devices()
    }


def get_counters() -> dict[int, list[counter]]:
    """The counters of each GPU, by its handle."""
    gpus = json.loads(_run("wavetap", "avail", "--counters", "--json"))["gpus"]
    by_index = {gpu["index"]: gpu["counters"] for gpu in gpus}
    return {
        handle: [
            (derived_counter if it["expression"] else basic_counter)(it) for it in by_index[at]
        ]
        for handle, at in _gpu_indexes().items()
    }


def get_pc_sample_configs() -> dict[int, list[Any]]:
    """wavetap samples no AMD GPU, so none has a configuration."""
    return {handle: [] for handle in _gpu_indexes()}


def check_pmc(counters: dict[int, list[str]]) -> bool:
    """True if each GPU can count its counters in one pass. Otherwise it says why, and exits."""
    indexes = _gpu_indexes()
    for handle, names in counters.items():
        _run("rocprofv3-avail", "-d", str(indexes[handle]), "pmc-check", *names)
    return True
