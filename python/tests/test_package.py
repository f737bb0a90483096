"""What the wheel holds besides the library: the command, the stubs and the manual's examples."""

import doctest
import importlib.metadata
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND

import ibraw


def test_the_command(command):
    assert command("--version") == f"ibraw {ibraw.__version__}\n"
    assert ibraw.__version__ == importlib.metadata.version("ibraw")
    command("send", "rc-write", "icrc=bad", "-w", "bad.pcap")
    command("check", "bad.pcap", status=1)
    command("check", "missing.pcap", status=2)
    command("--no-such-flag", status=2)
    module = subprocess.run([sys.executable, "-m", "ibraw", "--help"], capture_output=True, text=True, check=True)
    assert "Usage: ibraw " in module.stdout


def test_ctrl_c_ends_the_command_in_good_order():
    words = [COMMAND, "send", "rc-ack", "bth.psn=0..16777215", "--rate", "1kpps", "-w", "-"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        packets = ibraw.read(process.stdout)
        next(packets)
        process.send_signal(signal.SIGINT)
        assert sum(1 for _ in packets) < 16777215
        assert b"Traceback" not in process.stderr.read()


def test_wireshark_is_given_the_command_not_the_interpreter(command):
    command("extcap", "install", "--folder", "extcap")
    [link] = Path("extcap").iterdir()
    answer = subprocess.run([link, "--extcap-interfaces"], capture_output=True, text=True, check=True)
    assert answer.stdout.startswith("extcap {version=")


def test_the_stubs_follow_the_field_table(repository):
    made = subprocess.run([sys.executable, repository / "python/tools/make_stubs.py"], capture_output=True, check=True)
    shipped = Path(ibraw.__file__).with_name("_fields.pyi").read_bytes()
    assert made.stdout == shipped, "run: python python/tools/make_stubs.py > python/ibraw/_fields.pyi"


def test_a_type_checker_knows_the_fields():
    Path("user.py").write_text("""import ibraw
[packet] = ibraw.build("rc-write", payload=b"data", bth_psn=range(3), ip_dst="10.0.0.2", count=1)
total: int = packet.bth.psn + packet.replace(reth_va=1).reth.va
address: int = packet.ip.dst
packet.bth.pns
ibraw.build("rc-ack", bth_pns=1)
ibraw.Responder(qp=1, peer_pq=2)
""")
    done = subprocess.run([sys.executable, "-m", "mypy", "user.py"], capture_output=True, text=True, check=False)
    assert re.findall(r"user.py:(\d+): error", done.stdout) == ["4", "5", "6", "7"], done.stdout


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples(repository, page, in_veth_lab):
    """Each page's `pycon` blocks are one session, in a lab where the pair is eth0 and eth1."""
    blocks = re.findall(r"^```pycon\n(.*?)^```", (repository / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    Path("examples.txt").write_text("\n".join(blocks))
    in_veth_lab(f"""
import doctest, subprocess
for number in 0, 1:
    for words in f"link set veth{{number}} down", f"link set veth{{number}} name eth{{number}} up":
        subprocess.run(["ip", *words.split()], check=True)
subprocess.run("ip address add 10.0.0.1/24 dev eth0".split(), check=True)
server = "respond -i eth1 --address 10.0.0.2 --cm-port 7175"
server = subprocess.Popen([{str(COMMAND)!r}, *server.split()], stderr=subprocess.PIPE, text=True)
assert any("responding on" in line for line in server.stderr)
failed, tried = doctest.testfile({str(Path("examples.txt").resolve())!r}, False, optionflags=doctest.ELLIPSIS)
server.kill()
assert tried and not failed
""")


def test_the_packages_own_example():
    assert doctest.testmod(ibraw) == (0, 2)
