import subprocess

import wavetap


def test_the_package_and_the_command_have_one_version():
    said = subprocess.run(["wavetap", "--version"], capture_output=True, text=True, check=True)
    assert said.stdout.split() == ["wavetap", wavetap.__version__]
