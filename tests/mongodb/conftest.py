from contextlib import AsyncExitStack, ExitStack, aclosing

import pymongo
import pytest

from search_broker_adapters.mongodb import MongoAdapter
from tests.support.conda import Unavailable, skip_outside_ci
from tests.support.mongodb import private_mongodb
from tests.support.patience import long_deadline  # noqa: F401


@pytest.fixture(scope="package")
def database():
    with ExitStack() as stack:
        try:
            url = stack.enter_context(private_mongodb())
        except Unavailable as reason:
            skip_outside_ci(reason)
        yield stack.enter_context(pymongo.MongoClient(url, uuidRepresentation="standard"))["app"]


@pytest.fixture(scope="package")
def fill(database, new_name):
    """Makes a collection, and gives the settings of a backend that searches it."""

    def make(documents, index=(("text", "text"),), name=None, **options):
        collection = database.create_collection(name or new_name(), **options)
        if index:
            collection.create_index(list(index), collation={"locale": "simple"})
        if documents:
            collection.insert_many(documents)
        url = "mongodb://{}:{}".format(*database.client.address)
        return {"type": "mongodb", "url": url, "database": "app", "collection": collection.name}

    return make


@pytest.fixture
async def open_adapter():
    async with AsyncExitStack() as stack:

        async def make(settings):
            adapter = MongoAdapter(MongoAdapter.Settings(**settings))
            return await stack.enter_async_context(aclosing(adapter))

        yield make
