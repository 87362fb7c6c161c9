"""Set up .venv if need be, and run the tests: python3 tests/run.py [pytest arguments]"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
VENV = CHECKOUT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "installed-from.sha256"


def main():
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("search-broker needs Python 3.11 or later")
    os.chdir(CHECKOUT)
    wanted = fingerprint()
    if not (PYTHON.exists() and STAMP.exists() and STAMP.read_text() == wanted):
        install()
        STAMP.write_text(wanted)
    os.execv(PYTHON, [PYTHON, "-m", "pytest", *sys.argv[1:]])


def fingerprint():
    """Changes when the dependencies do, or the path that the editable install points to."""
    files = [Path(name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    return hashlib.sha256(b"\0".join([bytes(CHECKOUT), *files])).hexdigest()


def install():
    if not (VENV / "bin" / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    pinned = ["--quiet", "--constraint", "constraints.txt"]
    print(f"Installing into {VENV}", flush=True)
    run("pip", "install", *pinned, "uv")
    run("uv", "pip", "install", *pinned, "--python", PYTHON, "-e", ".[all]", "--group", "dev")


def run(module, *arguments):
    if status := subprocess.call([PYTHON, "-m", module, *arguments]):
        sys.exit(status)


if __name__ == "__main__":
    main()
