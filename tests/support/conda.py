"""Programs from conda-forge, installed once into a cache outside the checkout."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest


class Unavailable(Exception):
    """An engine cannot be had on this machine. The message says how to get it."""


def install(spec, *, url_variable=None):
    """Return the prefix of an environment that holds `spec`, creating it on first use."""
    prefix = _cache() / spec.replace("=", "-")
    finished = prefix / ".installed"  # an interrupted install leaves a prefix without it
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            _create(prefix, spec, url_variable)
            finished.touch()
    return prefix


def program(name):
    """For a test: the path of the program in the package of the same name."""
    try:
        return install(name) / "bin" / name
    except Unavailable as reason:
        skip_outside_ci(reason)


def skip_outside_ci(reason):
    """A green build must mean that everything was really tested."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


def _create(prefix, spec, url_variable):
    otherwise = f", or set {url_variable} to a running server" if url_variable else ""
    if not shutil.which("micromamba"):
        raise Unavailable(f"{spec} is not installed: put micromamba on PATH{otherwise}")
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    result = subprocess.run(
        ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, spec],
        capture_output=True,
        text=True,
        umask=0o022,
    )
    if result.returncode:
        raise Unavailable(
            f"micromamba could not install {spec}; fix it{otherwise}\n{result.stderr}"
        )


def _cache():
    if os.geteuid() == 0:
        # Root runs OpenSearch as another user, who cannot see into root's home.
        base = Path("/var/cache")
    else:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = base / "search-broker-engines"
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    return folder
