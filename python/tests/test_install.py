"""The two ways to install, with the dev build that `testing/pytest` has just made."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, run


@pytest.fixture(autouse=True)
def offline_and_with_the_checkouts_build(monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path(sys.prefix).with_name("wheels")))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / os.getenv("CARGO_TARGET_DIR", "target")))


def test_the_wheel_records_and_reads(tmp_path):
    run("hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT, timeout=600)
    (wheel,) = tmp_path.glob("wavetap-*-cp310-abi3-linux_x86_64.whl")
    assert "It works" in run(ROOT / "packaging/try", wheel, timeout=600)


def test_an_install_from_git_records_and_reads(tmp_path, monkeypatch):
    repository, hooks = tmp_path / "repository", tmp_path / "template/hooks"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *words, cwd=repository)

    # pip's clone holds what was just built. With old times on its files, cargo sees that too.
    hooks.mkdir(parents=True)
    (hooks / "post-checkout").write_text("#!/bin/sh\nfind . -exec touch -hd 2001-01-01 {} +\n")
    (hooks / "post-checkout").chmod(0o755)
    monkeypatch.setenv("GIT_TEMPLATE_DIR", str(hooks.parent))
    assert "It works" in run(ROOT / "packaging/try", f"git+file://{repository}", timeout=600)
