"""Several processes."""

import subprocess
import sys

import pytest

from tests.support import environment, free_port

# The group's threads are held back, so that the interpreter's shutdown overtakes them.
SLOW_THREADS = """
import os, sys, torch
from owod_common import processes
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for port in sys.argv[1:]:
    for rank in "01":
        if not os.fork():
            os.environ.update(RANK=rank, MASTER_PORT=port)
            processes.join(torch.device("cpu"))
            import torch.distributed.nn  # which keeps the default group
            for thread in set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}:
                os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
            sys.exit(processes.gathered(rank) != ["0", "1"])
    assert [os.wait()[1], os.wait()[1]] == [0, 0]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's scheduler")
def test_processes_end_cleanly_straight_after_a_message():
    meeting = environment(WORLD_SIZE=2, MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo")
    line = [sys.executable, "-c", SLOW_THREADS, *(str(free_port()) for _ in range(3))]
    done = subprocess.run(line, env=meeting, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
