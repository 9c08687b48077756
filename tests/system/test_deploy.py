"""What can be checked of deploy/ without a container engine or a running systemd."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT

pytestmark = pytest.mark.full


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_unit_is_valid_and_hardened():
    unit = Path("bacs.service").resolve()
    unit.write_text(
        (ROOT / "deploy/bacs.service").read_text().replace("/opt/bacs/bin", str(Path(sys.executable).parent))
    )
    assert run("systemd-analyze", "verify", unit) == ""
    assert "OK" in run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


def test_the_alert_rules_are_valid_and_use_metrics_that_exist():
    assert "SUCCESS" in run("promtool", "check", "rules", ROOT / "deploy/alerts.yaml")
    used = set(re.findall(r"bacs_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    assert used <= set(re.findall(r"bacs_\w+", (ROOT / "docs/operations.md").read_text()))
