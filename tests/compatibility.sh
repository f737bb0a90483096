#!/usr/bin/env bash
# Fails if a program that was written against a release's libraries could stop compiling.
set -euo pipefail
cd "$(dirname "$0")/.."

release=64d3e5c
packages=()
for crate in packets captures rawqp check peer script; do packages+=(--package "ibraw-$crate"); done

# To Cargo, 0.2 may break all of 0.1. We promise more, so every release is judged as a minor one.
cargo semver-checks --baseline-rev "$release" --release-type minor "${packages[@]}"
