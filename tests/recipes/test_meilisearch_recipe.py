import httpx
import pytest

from tests.fakes import ids
from tests.support.sidecar import until

DOCUMENTS = [{"id": 1, "title": "Solar inverter fan"}, {"id": 2, "title": "Wind turbine"}]


@pytest.fixture(scope="module")
async def index(meilisearch_url, new_name):
    name = new_name()
    task = httpx.post(f"{meilisearch_url}/indexes/{name}/documents", json=DOCUMENTS).json()
    progress = f"{meilisearch_url}/tasks/{task['taskUid']}"
    await until(lambda: httpx.get(progress).json()["status"] == "succeeded")
    return name


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("turbine", ["2"]),
        ("solar -fan", ["1"]),
        ('"fan solar"', ["1"]),
        ("*", []),
        ("zebra", []),
        ("turbine noise", ["2"]),
    ],
)
async def test_text_is_searched_as_words(recipe, meilisearch_url, index, text, found):
    async with recipe("meilisearch", meilisearch_url, index) as broker:
        assert ids(await broker.search(text)) == found
