"""What to tell someone who lacks an optional dependency."""

import shlex
import sys
from importlib.util import find_spec


def needs_extra(what: str, extra: str) -> str:
    """A message that ends in the command to run.

    The command names this interpreter. There the installer finds the broker already present,
    wherever it came from, and adds only the extra. A bare `pip` may belong to another environment,
    where it would look for the broker in a package index.
    """
    python, install = shlex.quote(sys.executable), f"pip install 'search-broker[{extra}]'"
    # uv makes environments that have no pip.
    command = f"{python} -m {install}" if find_spec("pip") else f"uv {install} --python {python}"
    return f"{what} needs the `{extra}` extra: {command}"
