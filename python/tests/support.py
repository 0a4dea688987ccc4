"""What the tests share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def corpus(name):
    """Real files from other tools, kept in `shared/corpus` beside the checkout."""
    folder = ROOT.parent / "shared/corpus"
    if not folder.is_dir():
        assert "CI" not in os.environ, f"CI needs the corpus at {folder}"
        pytest.skip(f"no corpus at {folder}")
    return folder / name


def run(*words, **options):
    """Gives the standard output of a command that has to succeed."""
    options.setdefault("timeout", 120)
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_json(*words):
    return json.loads(run("wavetap", *words, "--json"))


def python(program):
    return [sys.executable, "-Werror", "-c", textwrap.dedent(program)]


def record(folder, program, *flags):
    """Gives the capture of a Python program, which must also succeed when it is not recorded."""
    run(*python(program), cwd=folder)
    run("wavetap", "record", "-o", "run.wavetap", *flags, "--", *python(program), cwd=folder)
    return folder / "run.wavetap"
