#!/usr/bin/env bash
# Builds the SystemVerilog testbench with Verilator into ./obj_dir, and runs it with the arguments,
# such as +fault=2. $IBRAW_LIB is the folder of libibraw_capi.so, by default target/release.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
root=$here/../..
lib=$(realpath "${IBRAW_LIB:-$root/target/release}")

verilator --binary -Wall --quiet --timescale 1ns/1ps --top-module testbench \
    -MAKEFLAGS "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0" \
    -LDFLAGS "-L$lib -Wl,-rpath,$lib -libraw_capi" \
    "$root/capi/ibraw_pkg.sv" "$here/rc_responder.sv" "$here/testbench.sv" >/dev/null
exec obj_dir/Vtestbench "$@"
