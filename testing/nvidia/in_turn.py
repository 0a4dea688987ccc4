"""Imports the slow libraries, waits until a file is unlocked, and then runs a script.

Usage: in_turn.py GATE SCRIPT [ARGUMENT...]

So programs that each need the GPU to themselves can still start up side by side.
"""

import fcntl
import importlib
import runpy
import sys
from pathlib import Path

gate, script = map(Path, sys.argv[1:3])
importlib.import_module("torch")
if "transformers" in script.read_text():
    importlib.import_module("transformers.models.llama.modeling_llama")
importlib.import_module("torch._dynamo")  # An optimizer would, and slowly.
print("ready", flush=True)
with gate.open() as file:
    fcntl.flock(file, fcntl.LOCK_SH)
del sys.argv[:2]
runpy.run_path(str(script), run_name="__main__")
