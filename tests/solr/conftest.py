from contextlib import ExitStack

import pytest

from tests.support.conda import Unavailable, skip_outside_ci
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.solr import new_core, private_solr


@pytest.fixture(scope="module")
def core(new_name):
    """Makes a core on a real Solr, and gives the settings of a backend for it."""
    with ExitStack() as stack:
        try:
            server, home = stack.enter_context(private_solr())
        except Unavailable as reason:
            skip_outside_ci(reason)

        def make(documents, name=None, **options):
            url, name = f"{server.url}/solr", name or new_name()
            new_core(url, home, name, documents, **options)
            return {"type": "solr", "url": url, "collection": name}

        yield make
