import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_tests_of_the_adapters_collect_when_pygame_is_installed(tmp_path):
    (tmp_path / "pygame.py").touch()  # PettingZoo's games only import it
    settings = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-m", "pytest", "-q", "--collect-only", Path(__file__).parent]
    collected = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert collected.returncode == 0, collected.stdout[-2000:]
