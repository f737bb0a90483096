import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

COMMAND = Path(sysconfig.get_path("scripts")) / "ibraw"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def command():
    """Runs the `ibraw` that pip installed, and gives its standard output."""

    def run(*arguments, status=0):
        done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.fixture
def interrupted():
    """Runs a program until its main thread waits, presses Ctrl-C, and requires KeyboardInterrupt.

    The signal comes from a second thread, which gets to run only if the call has released the GIL.
    """

    def run(setup, call):
        program = f"""
import ibraw, os, signal, sys, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
{setup}
sys.setswitchinterval(1000)
go = threading.Event()
threading.Thread(target=lambda: (go.wait(), signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))).start()
try:
    go.set()
    {call}
except KeyboardInterrupt:
    print("interrupted")
"""
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, check=False)
        assert done.stdout == "interrupted\n", done.stderr

    return run


@pytest.fixture
def in_veth_lab(repository):
    """Runs a program in a namespace of its own, which has the pair veth0 and veth1."""

    def run(program):
        Path("program.py").write_text(program)
        lab = repository / "tests/lab/veth-lab.sh"
        with subprocess.Popen([lab, sys.executable, Path("program.py").resolve()], start_new_session=True) as process:
            try:
                assert process.wait(300) == 0
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise

    return run


@pytest.fixture
def in_own_process():
    """For what changes the whole process."""
    return lambda program: subprocess.run(
        [sys.executable, "-c", f"import ibraw, pytest\n{program}"], check=True, timeout=300
    )
