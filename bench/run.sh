#!/usr/bin/env bash
# Runs ibraw and its peers on the same work, verifies what they put out, and prints the ratios.
#
#   bench/run.sh [--rounds N] [GROUP...]
#
# Frames go on a veth pair in a namespace of their own. $IBRAW names another binary to measure;
# the Python package is then not built either.
set -euo pipefail
cd "$(dirname "$0")/.."

package=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")/bench-python
if [ -z "${IBRAW:-}" ]; then
    cargo build --release -p ibraw -p ibraw-packets -p ibraw-peer --bin ibraw --example sweep_speed --example load_speed
    IBRAW=${CARGO_TARGET_DIR:-target}/release/ibraw
    python3 -m pip install --quiet --upgrade --target "$package" .
fi
IBRAW=$(realpath "$IBRAW") PYTHONPATH=$PWD:$package exec tests/lab/veth-lab.sh python3 -B -m bench "$@"
