#!/usr/bin/env bash
# Tests the C library, the SystemVerilog package, the example design and the files for testbenches.
# It needs cbindgen, a C++ compiler, tshark, and Verilator as tests/verilator.sh finds it.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
PATH=$PATH:$(tests/verilator.sh)

# With $IBRAW_LIB set, the command and the library in that folder are taken as they are.
[ -n "${IBRAW_LIB:-}" ] || cargo build -p ibraw -p ibraw-capi
IBRAW_LIB=$(realpath "${IBRAW_LIB:-${CARGO_TARGET_DIR:-target}/debug}")
export IBRAW_LIB
ibraw=$IBRAW_LIB/ibraw
link_flags=("-L$IBRAW_LIB" "-Wl,-rpath,$IBRAW_LIB" -libraw_capi)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# $fatal aborts.
ulimit -c 0

# fails_with PATTERN COMMAND...
fails_with() {
    if ("${@:2}") >output.txt 2>&1 || ! grep -Eq "$1" output.txt; then
        cat output.txt
        echo "expected ${*:2} to fail with: $1" >&2
        exit 1
    fi
}

the_header_is_current() {
    cbindgen --quiet --config "$root/capi/cbindgen.toml" "$root/capi/src/lib.rs" |
        diff "$root/capi/include/ibraw.h" -
    # Each function is imported into SystemVerilog too.
    diff <(grep -v '^ *//' "$root/capi/include/ibraw.h" | grep -Eo 'ibraw_\w+\(' | sort) \
        <(grep 'import "DPI-C"' "$root/capi/ibraw_pkg.sv" | grep -Eo 'ibraw_\w+\(' | sort)
}

the_library_works_from_c() {
    cc -Wall -Wextra -Werror "$root/capi/tests/library.c" -o library "${link_flags[@]}"
    ./library
    [ "$(tshark -r exchange.pcap -c 2 -T fields -e infiniband.bth.psn | xargs)" = '16777215 0' ]
}

the_package_and_the_plain_files_work() {
    local stimulus=(send -f stimulus.ibr --seed 1)
    printf '%s\n' 'rc-write payload=random:2001 fcs=ok' 'rc-send-only fcs=ok' 'rc-ack fcs=bad' >stimulus.ibr
    "$ibraw" "${stimulus[@]}" -w stimulus.pcap
    "$ibraw" "${stimulus[@]}" --format mem >stimulus.mem
    "$ibraw" "${stimulus[@]}" --format axis:256 >stimulus.axis

    verilator --binary -Wall --quiet --timescale 1ns/1ps --Mdir package \
        -MAKEFLAGS "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0" \
        -LDFLAGS "${link_flags[*]}" --top-module package_test \
        "$root/capi/ibraw_pkg.sv" "$root/capi/tests/package_test.sv" >/dev/null
    package/Vpackage_test
    fails_with 'did you mean .bth.psn' package/Vpackage_test +mistake

    # What the simulator wrote is read back, and tshark agrees on which FCS is wrong.
    "$ibraw" replay echoed.txt --link axis:256 -w echoed.pcap
    [ "$(tshark -r echoed.pcap -o eth.fcs:Always -o eth.check_fcs:TRUE -T fields -e eth.fcs.status | xargs)" = '1 1 1 0' ]
    [ "$("$ibraw" check echoed.pcap | grep -o '^frame.*bad-fcs')" = 'frame 4: warning bad-fcs' ]
}

the_design_passes_and_each_fault_is_caught() {
    local rules=(model bad-icrc ack-unsent msn-order bad-pad unanswered opcode-sequence model) fault
    verilator --lint-only -Wall --quiet "$root/examples/responder/rc_responder.sv"
    "$root/examples/responder/run.sh" | tee output.txt
    grep -q '^PASSED' output.txt
    [ -z "$(tshark -r responder.pcap -o ip.check_checksum:TRUE --disable-protocol rpcordma \
        -Y '!infiniband.bth || _ws.malformed || ip.checksum.status != 1')" ]
    for fault in "${!rules[@]}"; do
        fails_with "FAILED:.* ${rules[fault]}" obj_dir/Vtestbench "+fault=$fault"
        echo "fault $fault $(grep -o 'FAILED:.*' output.txt)"
    done
}

for test in the_header_is_current the_library_works_from_c the_package_and_the_plain_files_work \
    the_design_passes_and_each_fault_is_caught; do
    echo "-- $test"
    "$test"
done
