"""The product as it is installed elsewhere, with nothing of the checkout on its path."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT
from tests.support.demo import try_the_demo

pytestmark = pytest.mark.full


def test_the_demo_runs_from_a_wheel_and_from_a_git_url():
    subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    (wheel,) = Path("dist").glob("*.whl")
    for source in (wheel, f"git+{ROOT.as_uri()}"):
        subprocess.run(["venv/bin/pip", "uninstall", "--quiet", "--yes", "bacs-control"], check=True)
        subprocess.run(["venv/bin/pip", "install", "--quiet", "-c", ROOT / "requirements/run.txt", source], check=True)
        try_the_demo(program=["venv/bin/bacs"])
