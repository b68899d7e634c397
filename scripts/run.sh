#!/usr/bin/env bash
# Runs the echokeyframe command from .venv, installing what the subcommand needs first.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
case "${1:-}" in
    train | evaluate | reproduce) install_once "[train]" ;;
    demo | review) install_once "[demo]" ;;
    *) install_once "" ;;
esac
exec "$root/.venv/bin/echokeyframe" "$@"
