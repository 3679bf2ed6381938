"""Real-time priority on Linux, in a process that may not set it by itself."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.rtkit_server import run_private_bus, run_rtkit

_PROGRAM = """
import json, os, resource, threading, time
from rtamt.utils.thread_priority import RealTimePriority

resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
thread = threading.Thread(target=threading.Event().wait, daemon=True)
thread.start()
get_priorities = lambda: [os.sched_getparam(id_).sched_priority for id_ in (0, thread.native_id)]
priority, results = RealTimePriority(), []
for _ in range(2):
    priority.acquire({thread.native_id: 1})
    results.append(get_priorities())
    end_s = time.thread_time() + 0.3  # beyond RealtimeKit's limit of 0.2 s
    while time.thread_time() < end_s:
        pass
    results += [get_priorities(), priority.was_revoked]
print(json.dumps(results))
"""


def run_program(bus_address):
    prefix = [] if os.geteuid() else ["setpriv", "--bounding-set=-sys_nice"]
    environment = os.environ | {"DBUS_SYSTEM_BUS_ADDRESS": bus_address}
    command = [*prefix, sys.executable, "-c", _PROGRAM]
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.fixture
def bus_address():
    with tempfile.TemporaryDirectory() as directory, run_private_bus(Path(directory)) as address:
        yield address


def test_priority_from_rtkit_is_released_before_the_kernel_kills_the_process(bus_address):
    if subprocess.run(["chrt", "--rr", "21", "true"], capture_output=True).returncode:
        pytest.skip("RealtimeKit itself needs permission for real-time scheduling")
    with run_rtkit(bus_address):
        assert run_program(bus_address) == 2 * [[2, 1], [0, 0], True]


@pytest.mark.parametrize("suffix", ["", "-absent"], ids=["no service", "no bus"])
def test_priority_without_rtkit_stays_normal(bus_address, suffix):
    assert run_program(bus_address + suffix) == 2 * [[0, 0], [0, 0], False]
