"""Holds what `analyze` says is at stake to what the mend gains with no profiler, in mendable.py.

With CAPTURES=FOLDER, the captures are kept there.
"""

import functools
import json
import os
import shutil
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from costs import Rounds, Ways, recording, take_turns
from support import CHECKS, HERE, WORK, Trace, check

SCRIPT = HERE / "mendable.py"
# The cases that run together, each with its fault.
GROUPS = {
    "idle": {
        "transformer_in_a_graph": "launch_bound",
        "resnet_in_a_graph": "launch_bound",
        "no_waiting": "blocking_sync",
        "loading_ahead": "host_stall",
        "pinned_memory": "pageable_copies",
        "kept_memory": "allocation_in_loop",
    },
    "busy": {
        "tf32": "fp32_products",
        "padded_vocabulary": "misaligned_products",
        "fused_by_compiling": "unfused_elementwise",
        "fused_attention": "unfused_attention",
        "fused_optimizer": "unfused_optimizer",
        "channels_last": "casts_and_layouts",
    },
    "leak": {"no_leak": "memory_growth"},
}
ROUNDS = {"idle": 15, "busy": 3, "leak": 1}
# Where the host sets the pace, two processes that should be alike differ by several points.
COPIES = {"idle": 2, "busy": 1, "leak": 1}
# How many points of the step a promise may be off by.
SLACK = 5
# What `cudaFree` costs is promised less well: it also slows the kernels that follow, by 5% of this step.
WIDER_SLACK = {"kept_memory": 10}
ALONE = [*GROUPS["idle"], *GROUPS["busy"], "leak"]


@functools.cache
def measured(group: str) -> Rounds:
    mended: list[object] = ["env", "MENDED=1"]
    ways: Ways = {"python": recording(f"{group}-python", COPIES[group], "--python")}
    if group != "leak":
        ways |= {"faulty": [[]] * COPIES[group], "mended": [mended]}
    if group == "idle":
        ways["plain"] = recording(f"{group}-plain", COPIES[group])
    else:
        ways["cured"] = [mended + recording(f"{group}-cured", 1, "--python")[0]]
    rounds = take_turns(group, ways, [sys.executable, SCRIPT, *GROUPS[group]], ROUNDS[group])
    if folder := os.getenv("CAPTURES"):
        Path(folder, f"{group}.json").write_text(json.dumps(rounds))
        for capture in WORK.glob(f"{group}-*.wavetap"):
            shutil.copytree(capture, Path(folder, capture.name))
    return rounds


def findings(group: str, way: str, name: str, turn: int = 1, copy: int = 0) -> dict[str, Any]:
    window = [f"--{edge}-marker={name} {turn}" for edge in ("start", "end")]
    found = Trace(f"{group}-{way}-{copy}").json("analyze", *window)["findings"]
    return {each["fault"]: each for each in found}


def check_gain(group: str, name: str) -> str:
    rounds, fault = measured(group), GROUPS[group][name]
    faulty, mended = ([each[name] for each in rounds[way]] for way in ("faulty", "mended"))
    gain = 100 * (1 - statistics.median(mended) / statistics.median(faulty))

    def promised(way: str) -> float:
        def share(turn: int) -> float:
            found = (findings(group, way, name, turn, copy) for copy in range(COPIES[group]))
            return statistics.fmean(each[fault]["share"] if fault in each else 0 for each in found)

        with ThreadPoolExecutor() as pool:
            return round(100 * statistics.median(pool.map(share, range(1, len(faulty) + 1))), 1)

    promises = {way: promised(way) for way in ("plain", "python") if way in rounds}
    figures = f"gained {gain:.1f}% of {statistics.median(faulty) / 1e6:.2f} ms; at stake {promises}"
    slack = WIDER_SLACK.get(name, SLACK)
    assert all(abs(each - gain) <= slack for each in promises.values()), (
        figures,
        {fault: each["share"] for fault, each in findings(group, "python", name).items()},
    )
    assert group == "idle" or fault not in findings(group, "cured", name), figures
    return figures


for group in ("idle", "busy"):
    CHECKS.update({name: functools.partial(check_gain, group, name) for name in GROUPS[group]})


@check
def leak() -> str:
    measured("leak")
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    (line,) = [number for number, text in lines if text.endswith("# leak")]
    finding = findings("leak", "python", "no_leak")["memory_growth"]
    assert f"mendable.py:{line})" in finding["evidence"], finding
    assert "memory_growth" not in findings("leak", "cured", "no_leak")
    return f"{finding['title']} {finding['evidence']}"
