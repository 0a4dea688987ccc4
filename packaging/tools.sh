# Sourced by the scripts here. Puts the tools of a release on PATH, in a virtual environment.
tools=$(realpath -m "${CARGO_TARGET_DIR:-target}/packaging")
[[ -x $tools/bin/pip ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check \
    auditwheel==6.8.2 cargo-zigbuild==0.24.1 hatchling==1.33.0 ziglang==0.17.1
PATH=$tools/bin:$PATH
