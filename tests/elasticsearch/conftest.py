import math

import pytest

from tests.engines.conftest import opensearch  # noqa: F401
from tests.engines.test_opensearch import load
from tests.support.patience import long_deadline  # noqa: F401
from tests.support.stub import Stub


@pytest.fixture(scope="session")
def index(opensearch, new_name):  # noqa: F811
    """The higher a document's id, the further it is from (1, 0). Only the last few are `rare`."""
    documents = {
        str(n): {
            "text": f"pump number {n}",
            "tenant": "rare" if n >= 97 else "usual",
            "embedding": [math.cos(n / 40), math.sin(n / 40)],
        }
        for n in range(100)
    }
    return load(opensearch, new_name(), documents)


@pytest.fixture
async def embedders():
    async with Stub(lambda request: [[1.0, 0.0]] * len(request.json["inputs"])) as stub:
        yield {"embedders": {"e": {"type": "tei", "url": stub.url}}}
