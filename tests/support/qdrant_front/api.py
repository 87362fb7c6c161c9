"""Routes, the key check, validation and Qdrant's reply envelope."""

import time
from importlib.metadata import version

import msgspec
from aiohttp import web
from pydantic import TypeAdapter, ValidationError
from qdrant_client import models

from tests.support.qdrant_front.collection import Collection
from tests.support.qdrant_front.refusal import Refusal, unsupported

MAX_BODY_BYTES = 32 * 2**20
HEALTH_PATHS = ("/healthz", "/livez", "/readyz")

# Under /collections/{name}: the method, the path, the model of the body, and what answers.
COLLECTION_ROUTES = [
    ("GET", "", None, Collection.info),
    ("PATCH", "", models.UpdateCollection, Collection.reconfigure),
    ("PUT", "/index", models.CreateFieldIndex, Collection.create_index),
    ("PUT", "/vectors/{vector}", models.VectorNameConfig, Collection.create_vector),
    ("PUT", "/points", models.PointInsertOperations, Collection.upsert),
    ("POST", "/points", models.PointRequest, Collection.retrieve),
    ("POST", "/points/query", models.QueryRequest, Collection.query),
    ("POST", "/points/query/batch", models.QueryRequestBatch, Collection.query_batch),
    ("POST", "/points/query/groups", models.QueryGroupsRequest, Collection.query_groups),
    ("POST", "/points/scroll", models.ScrollRequest, Collection.scroll),
    ("POST", "/points/count", models.CountRequest, Collection.count),
    ("POST", "/points/delete", models.PointsSelector, Collection.delete_points),
    ("POST", "/points/payload", models.SetPayload, Collection.set_payload),
    ("PUT", "/points/payload", models.SetPayload, Collection.overwrite_payload),
]


class Catalogue:
    """The collections, by name."""

    def __init__(self, storage):
        self._storage = storage
        self._collections = {}

    def get(self, name):
        if name not in self._collections:
            raise Refusal(404, f"Not found: Collection `{name}` doesn't exist!")
        return self._collections[name]

    def names(self):
        return {"collections": [{"name": name} for name in self._collections]}

    def exists(self, name):
        return {"exists": name in self._collections}

    def create(self, body, name):
        if name in self._collections:
            raise Refusal(409, f"Wrong input: Collection `{name}` already exists!")
        self._collections[name] = Collection(self._storage, body)
        return True

    def delete(self, name):
        if collection := self._collections.pop(name, None):
            collection.destroy()
        return collection is not None


def application(storage, api_key=None):
    catalogue = Catalogue(storage)

    def on_collection(method):
        return lambda *body, name, **path: method(catalogue.get(name), *body, **path)

    routes = [
        ("GET", "", None, catalogue.names),
        ("GET", "/{name}/exists", None, catalogue.exists),
        ("PUT", "/{name}", models.CreateCollection, catalogue.create),
        ("DELETE", "/{name}", None, catalogue.delete),
    ]
    routes += [
        (verb, "/{name}" + path, model, on_collection(method))
        for verb, path, model, method in COLLECTION_ROUTES
    ]
    app = web.Application(
        client_max_size=MAX_BODY_BYTES, middlewares=[_key_check(api_key)] if api_key else []
    )
    app.router.add_get("/", _about)
    for path in HEALTH_PATHS:
        app.router.add_get(path, _healthy)
    for verb, path, model, answer in routes:
        app.router.add_route(verb, "/collections" + path, _endpoint(model, answer))
    return app


def _endpoint(model, answer):
    validator = model and TypeAdapter(model)

    async def handle(request):
        content = await request.read()
        started = time.perf_counter()
        try:
            _check_timeout(request.query.get("timeout", "60"))
            body = [_validated(content, validator)] if validator else []
            result = answer(*body, **request.match_info)
            status, envelope = 200, {"result": result, "status": "ok"}
        except Refusal as refusal:
            status, envelope = refusal.status, {"status": {"error": str(refusal)}}
        except Exception as error:
            # Edge reports bad input as a bare Exception or a ValueError. The rest are our bugs.
            if type(error) not in (Exception, ValueError):
                raise
            reason = str(error).partition("\n")[0]
            status, envelope = 400, {"status": {"error": f"Wrong input: {reason}"}}
        return _json(envelope | {"time": time.perf_counter() - started}, status)

    return handle


def _validated(content, validator):
    """The body as plain JSON values, once the client's model has accepted it."""
    try:
        body = msgspec.json.decode(content)
        validator.validate_python(body)
    except msgspec.DecodeError as error:
        raise Refusal(400, f"Format error in JSON body: {error}") from None
    except ValidationError as error:
        problem = max(error.errors(), key=lambda each: len(each["loc"]))  # the most specific
        place = ".".join(map(str, problem["loc"]))
        raise Refusal(400, f"Format error in JSON body: {place}: {problem['msg']}") from None
    # The models have the server's types, but not its ranges.
    for key, least in (("limit", 1), ("group_size", 1), ("offset", 0)):
        if isinstance(body.get(key), int) and body[key] < least:
            raise Refusal(422, f"Validation error in JSON body: [{key}: must be {least} or larger]")
    for key in ("prefetch", "lookup_from", "with_lookup", "order_by", "shard_key", "update_mode"):
        if body.get(key):
            raise unsupported(key)
    return body


def _check_timeout(seconds):
    if not seconds.isdecimal():
        raise Refusal(400, "Deserialize error in query parameters: invalid digit found in string")
    if int(seconds) < 1:
        raise Refusal(422, "Validation error in query parameters: [timeout: must be 1 or larger]")


def _key_check(api_key):
    @web.middleware
    async def check(request, handler):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = request.headers.get("api-key", bearer)
        if offered == api_key or request.path in ("/", *HEALTH_PATHS):
            return await handler(request)
        missing = "Must provide an API key or an Authorization bearer token"
        return web.Response(status=401, text="Invalid API key or JWT" if offered else missing)

    return check


async def _about(request):
    # The client warns unless the server's version is close to its own.
    return _json({"title": "qdrant - test front on Edge", "version": version("qdrant-client")})


async def _healthy(request):
    return web.Response(text="check passed")


def _json(value, status=200):
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")
