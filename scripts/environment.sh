# Sourced by run.sh and test.sh: install_once EXTRAS makes .venv, and installs again when pyproject.toml changes.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

install_once() {
    local stamp="$root/.venv/installed$1"
    [ "$stamp" -nt "$root/pyproject.toml" ] && return
    [ -x "$root/.venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
    echo "Installing into $root/.venv, which takes a few minutes the first time." >&2
    "$root/.venv/bin/pip" install --quiet --constraint "$root/constraints.txt" --editable "$root$1" >&2
    touch "$stamp"
}
