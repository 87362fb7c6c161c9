import os
import shutil
import subprocess
import sys

from tests.support.process import CHECKOUT


def test_the_example_plugin_installs_and_passes_its_tests(tmp_path):
    source = shutil.copytree(CHECKOUT / "docs" / "example-plugin", tmp_path / "source")
    install = ["uv", "pip", "install", "--no-deps", "--target", tmp_path / "installed", source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    (source / "search_broker_sqlite.py").unlink()  # so that the installed copy is the one tested
    env = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=source, env=env, capture_output=True, text=True)
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout
