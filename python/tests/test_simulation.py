"""Runs the cocotb tests under Verilator, and judges their results."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cocotb_tools.runner import get_runner


def outcomes(results):
    """`passed`, `skipped` or `failed`, by the test's name."""
    marks = {"skipped": "skipped", "failure": "failed", "error": "failed"}
    cases = ElementTree.parse(results).iter("testcase")
    return {case.get("name"): next((marks[m.tag] for m in case if m.tag in marks), "passed") for case in cases}


def named(outcome, results):
    return {name for name, own in results.items() if own == outcome}


@pytest.fixture(scope="module", autouse=True)
def verilator(repository):
    folder = subprocess.run([repository / "tests/verilator.sh"], stdout=subprocess.PIPE, text=True, check=True).stdout
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.environ["PATH"] + os.pathsep + folder.strip())
        # Compiling takes longer than these simulations do.
        patch.setenv("MAKEFLAGS", "-j2 OPT_FAST=-O0 OPT_GLOBAL=-O0")
        yield


@pytest.fixture(scope="module")
def example(repository, tmp_path_factory):
    """Runs the example as its user would, and gives the outcomes and the log."""
    build = tmp_path_factory.mktemp("example")

    def run(*arguments):
        script = repository / "examples/responder/run_cocotb.py"
        # cocotb's runner acts otherwise under pytest.
        environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        words = [sys.executable, script, "--build", build, *arguments]
        done = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=environment, check=False)
        print(done.stdout)
        results = outcomes(build / "results.xml")
        assert done.returncode == bool(named("failed", results))
        return results, done.stdout

    return run


def test_the_verilog_responder_passes(example):
    results, log = example()
    assert not named("failed", results)
    assert {"rc-write", "rc-read-segmented", "rc-rnr", "rc-bounds-read", "a_gap_gets_one_nak"} <= named(
        "passed", results
    )
    assert {"rc-atomic-unaligned", "rc-write-immediate", "uc-send", "cm-connect"} <= named("skipped", results)
    assert len(named("passed", results)) >= 45
    assert "needs atomic" in log


@pytest.mark.parametrize(
    ("fault", "case", "report", "unaffected"),
    [
        (0, "rc-bad-icrc", "rc-ack", "rc-write"),
        (1, "rc-write", "error: bad-icrc.*ip.ttl", None),
        (2, "rc-send", "error: ack-unsent", "rc-bad-icrc"),
        (3, "what_is_written_is_read_back", "error: msn-order", "rc-bad-icrc"),
        (4, "rc-read-unaligned", "error: bad-", "rc-send"),
        (5, "rc-duplicate-send", "did not come", "rc-send"),
        (6, "rc-read-segmented", "rc-read-response-first", "rc-write-zero-length"),
        (7, "rc-bad-rkey-write", "nak-remote-access", "rc-bounds-write"),
    ],
)
def test_each_planted_fault_is_found(example, fault, case, report, unaffected):
    results, log = example("--fault", str(fault), "--tests", rf"\.({case}|{unaffected})$")
    assert results == {case: "failed"} | ({unaffected: "passed"} if unaffected else {})
    assert re.search(f"(?s)ExpectationFailed.*({report})", log)


def test_the_links(monkeypatch):
    folder = Path(__file__).with_name("simulation")
    monkeypatch.syspath_prepend(folder)
    runner = get_runner("verilator")
    runner.build(sources=[folder / "cables.sv"], hdl_toplevel="cables", build_args=["-Wall"], timescale=("1ns", "1ps"))
    results = outcomes(runner.test("link_tests", "cables"))
    assert not named("failed", results)
    assert named("skipped", results) == {"rc-access-qp", "cm-rep-repeated"}
    assert len(results) >= 100
