"""Builds rc_responder.sv with Verilator, and runs cocotb_tests.py on it."""

import argparse
import sys
from pathlib import Path

from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", type=int, choices=range(8), help="switch on this planted fault")
    parser.add_argument("--tests", metavar="REGEX", help="run only the tests with such names")
    parser.add_argument("--build", type=Path, default=Path("sim_build"), help="folder for the build and results.xml")
    args = parser.parse_args()

    runner = get_runner("verilator")
    runner.build(
        sources=[Path(__file__).with_name("rc_responder.sv")],
        hdl_toplevel="rc_responder",
        parameters={"FAULTS": 255},
        timescale=("1ns", "1ps"),
        build_dir=args.build,
    )
    results = runner.test(
        "cocotb_tests",
        "rc_responder",
        test_filter=args.tests,
        extra_env={"FAULTS": str(0 if args.fault is None else 1 << args.fault)},
    )
    tests, failures = get_results(results)
    return 0 if tests and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
