"""Credentials, against a stand-in: the OpenSearch that tests start has no security plug-in."""

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.adapters.protocols import REPLIES, SETTINGS, VECTOR
from tests.fakes import broker_of
from tests.support.stub import Stub


async def request_sent(kind, **settings):
    async with Stub(REPLIES[kind]) as stub:
        async with broker_of(a={**SETTINGS[kind], "url": stub.url, **settings}) as broker:
            await broker.search("q", vector=VECTOR)
        return stub.requests[-1]


@pytest.mark.parametrize(
    ("kind", "settings", "header", "value"),
    [
        ("opensearch", {"username": "me", "password": "pw"}, "authorization", "Basic bWU6cHc="),
        ("opensearch", {"api_key": "abc\n"}, "authorization", "ApiKey abc"),
        ("qdrant", {"api_key": "abc"}, "api-key", "abc"),
        ("http", {"headers": {"Authorization": "Bearer abc"}}, "authorization", "Bearer abc"),
    ],
)
async def test_keys_and_passwords(kind, settings, header, value):
    assert (await request_sent(kind, **settings)).headers[header] == value


async def test_the_aws_signature_matches_the_request_as_it_arrived(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    sent = await request_sent("opensearch", index="a,b*", aws={"region": "eu-west-1"})

    signed = {name: value for name, value in sent.headers.items() if name.startswith("x-amz")}
    url = f"http://{sent.headers['host']}{sent.path}"
    arrived = AWSRequest(sent.method, url, signed, sent.body, sent.query)
    arrived.context["timestamp"] = signed["x-amz-date"]
    aws = SigV4Auth(Credentials("id", "secret"), "es", "eu-west-1")
    signature = aws.signature(aws.string_to_sign(arrived, aws.canonical_request(arrived)), arrived)
    assert sent.headers["authorization"].endswith(f"Signature={signature}")
