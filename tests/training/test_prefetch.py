import operator
import subprocess
import sys
from contextlib import closing

import psutil

from roomprint_training.data.prefetch import Prefetcher

PARENT_SCRIPT = """
import time
from roomprint_training.data.prefetch import Prefetcher
prefetcher = Prefetcher(abs, 0, 2)
print(prefetcher.take(), flush=True)
time.sleep(600)
"""


def test_prefetcher_returns_items_in_order():
    with closing(Prefetcher(operator.neg, 5, 2)) as prefetcher:
        assert [prefetcher.take() for _ in range(10)] == list(range(-5, -15, -1))
        assert prefetcher.next_number == 15


def test_prefetcher_workers_exit_when_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        children = psutil.Process(run.pid).children()
        run.kill()
        run.communicate(timeout=60)  # returns once every worker has closed the inherited stdout
    assert len(children) >= 2
