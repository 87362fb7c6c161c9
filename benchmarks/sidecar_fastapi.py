"""The service that the sidecar replaces: a FastAPI app around the plain clients."""

import sys
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI, Request
from pydantic import BaseModel

from benchmarks import contenders
from benchmarks.collection import Query
from benchmarks.engines import Engines
from tests.support.process import ExternalServer

DEPTH = 50  # the broker's default


class Search(BaseModel):
    query: str
    vector: list[float]


class Hit(BaseModel):
    id: str
    fields: dict


class Answer(BaseModel):
    hits: list[Hit]


def application(engines):
    @asynccontextmanager
    async def lifespan(_):
        async with contenders.plain(engines, DEPTH) as search:
            yield {"search": search}

    app = FastAPI(lifespan=lifespan)

    @app.get("/readyz")
    async def ready():
        return "ok"

    @app.post("/v1/search")
    async def search(asked: Search, request: Request) -> Answer:
        hits = await request.state.search(Query("", asked.query, asked.vector))
        return Answer(hits=[Hit(id=doc_id, fields=fields) for doc_id, fields in hits])

    return app


if __name__ == "__main__":
    port, opensearch, qdrant, name = sys.argv[1:]
    app = application(Engines(ExternalServer(opensearch), ExternalServer(qdrant), name))
    uvicorn.run(app, port=int(port), loop="uvloop", http="httptools", access_log=False)
