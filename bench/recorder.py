"""A capture that runs in the background while a command sends."""

import os
import shlex
import signal
import subprocess
import time

from bench.measure import require, seconds

# tcpdump hands over a block that is not full only after a second.
DRAINING_SECONDS = 1.2


def cpu_seconds_to_record(recorder: str, *senders: str) -> float:
    """Runs `recorder` while `senders` take their turns, and returns the processor time it used."""
    with subprocess.Popen(shlex.split(recorder), stderr=subprocess.PIPE) as process:
        is_ready = any(b"listening on" in line for line in process.stderr or [])
        require(is_ready, f"`{recorder}` did not start")
        try:
            for sender in senders:
                seconds(sender)
            time.sleep(DRAINING_SECONDS)
        finally:
            process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, f"`{recorder}` failed")
    return usage.ru_utime + usage.ru_stime
