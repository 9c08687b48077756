import subprocess
import sys

LATE_JOB = """
import os, signal, subprocess
from bacs.cli.terminal import until_stopped, wait

with until_stopped():
    try:
        os.kill(os.getpid(), signal.SIGTERM)
        wait()
    finally:
        os.kill(os.getpid(), signal.SIGINT)
        (job := subprocess.Popen(["sleep", "5"])).terminate()
        print(job.wait())
"""


def test_a_second_signal_is_ignored_but_a_job_that_starts_during_the_stop_can_be_ended():
    assert subprocess.check_output([sys.executable, "-c", LATE_JOB], text=True) == "-15\n"
