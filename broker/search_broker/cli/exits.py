"""How every command ends: one message, no traceback, and an exit status that scripts can use."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from search_broker.cli.terminal import printable

FAILED = 1
MISUSED = 2


@contextmanager
def plain_exits() -> Iterator[None]:
    """Typer itself ends quietly on Ctrl-C and on a closed pipe."""
    try:
        yield
    except Exception as error:
        from search_broker.model.errors import BrokerError, ConfigError, InvalidQuery, SearchFailed

        if not isinstance(error, BrokerError):
            raise
        lines = f"error: {error}".split("\n")
        if isinstance(error, SearchFailed):
            lines += [
                f"  {name}: {report.detail}"
                for name, report in error.backends.items()
                if report.detail and report.detail not in str(error)
            ]
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        sys.exit(MISUSED if isinstance(error, ConfigError | InvalidQuery) else FAILED)
