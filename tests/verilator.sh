#!/usr/bin/env bash
# Prints a folder that has `verilator`, for the end of PATH. Debian 12's is too old for cocotb, so
# the first call installs conda-forge's with micromamba. $IBRAW_VERILATOR names a folder to use instead.
set -euo pipefail

version=5.052
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/ibraw-verilator-$version
folder=${IBRAW_VERILATOR:-$prefix/bin}

if [ -z "${IBRAW_VERILATOR:-}" ] && [ ! -x "$folder/verilator" ]; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "verilator=$version" >&2
fi
if [ ! -x "$folder/verilator" ]; then
    echo "there is no verilator in $folder; set IBRAW_VERILATOR to the folder that has it" >&2
    exit 1
fi
echo "$folder"
