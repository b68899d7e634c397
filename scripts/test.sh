#!/usr/bin/env bash
# Runs the tests from .venv, installing what they need first. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
install_once "[dev]"
cd "$root"
exec .venv/bin/pytest --numprocesses 2 --dist loadfile "$@"
