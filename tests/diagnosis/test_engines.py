import json
import uuid

import pytest

from search_broker.diagnosis.run import check
from search_broker.indexing.run import index_files

TENANTS = {"scope": {"required": ["tenant"]}}
BY_DOC_ID = {"id_field": "doc_id"}


def random_id(*_):
    return str(uuid.uuid4())


def without_id(document):
    return {key: value for key, value in document.items() if key != "doc_id"}


async def assert_repaired(lab, finding, **backends):
    changes = finding.change["backends"]
    assert not await lab.faults(**{n: b | changes.get(n, {}) for n, b in backends.items()})


@pytest.fixture
def docs(lab):
    return lab.corpus()


async def test_a_healthy_pair_is_quiet_until_the_model_is_another(lab, docs):
    pair = {"a": lab.opensearch(docs), "b": lab.qdrant(docs) | BY_DOC_ID}
    assert not await lab.faults(TENANTS, **pair)
    for model, why in [("other", "is not the model"), ("small", "32 dimensions")]:
        [(key, finding)] = (await lab.faults({"model": model}, **pair)).items()
        assert (key, finding.level) == ("backends.b.embedder", "problem")
        assert why in finding.message


async def test_what_index_wrote_is_quiet(lab, docs, tmp_path):
    file = tmp_path / "docs.jsonl"
    file.write_text("\n".join(json.dumps({"id": d["doc_id"], **without_id(d)}) for d in docs))
    backends = {
        "a": lab.opensearch([]) | {"writable": True},
        "b": lab.qdrant([], strict=True) | {"writable": True, "vector_name": "dense"},
        "c": {"type": "local-keyword", "path": tmp_path / "c"},
        "d": {"type": "local-vector", "path": tmp_path / "d", "embedder": "model"},
    }
    unfilled = await lab.faults(**backends)
    keys = ["a.index", "b.collection", "c.path", "d.path"]
    assert list(unfilled) == [f"backends.{key}" for key in keys]
    assert list(tmp_path.iterdir()) == [file]

    await index_files(lab.settings(backends), [file])
    assert not await lab.faults(TENANTS, **backends)
    renamed = await lab.faults({"model": "other"}, **backends)
    assert list(renamed) == ["backends.b.embedder", "backends.d.embedder"]
    misspelt = await lab.faults(c=backends["c"] | {"search_fields": ["txet"]})
    assert "Did you mean 'text'" in misspelt["backends.c.search_fields"].fix


async def test_misspelt_names_get_the_real_ones(lab, docs):
    a, b = lab.opensearch(docs), lab.qdrant(docs)
    for backend, key, wrong, right in [
        (a, "index", a["index"] + "x", a["index"]),
        (a, "search_fields", ["titel^2", "text"], "title"),
        (a, "id_field", "docid", "doc_id"),
        (b, "collection", b["collection"] + "x", b["collection"]),
        (b, "vector_name", "dens", "dense"),
    ]:
        [(found, finding)] = (await lab.faults(x=backend | {key: wrong})).items()
        assert (found, finding.level) == (f"backends.x.{key}", "problem")
        assert f"Did you mean {right!r}" in finding.fix
    assert "'tenant'" in (await lab.faults({"group_by": "tenat"}, a=a))["group_by"].fix


async def test_a_scope_must_be_filterable(lab, docs):
    analysed = lab.opensearch(docs, properties={"tenant": {"type": "text"}})
    assert "keyword" in (await lab.faults(TENANTS, a=analysed))["scope.required"].message
    strict = lab.qdrant(docs, strict=True)
    assert "payload index" in (await lab.faults(TENANTS, b=strict))["scope.required"].message
    assert not await lab.faults(TENANTS, b=lab.qdrant(docs, strict=True, indexed=["tenant"]))
    nested = lab.qdrant(docs, shape=lambda d: {"meta": d})
    change = (await lab.faults(TENANTS, b=nested))["scope.required"].change
    assert change == {"backends": {"b": {"field_map": {"tenant": "meta.tenant"}}}}


@pytest.mark.parametrize("strict", [False, True])
async def test_the_joining_field_is_found_beyond_the_samples(lab, strict):
    docs = lab.corpus(1000)
    pair = {"a": lab.opensearch(docs), "b": lab.qdrant(docs[::-1], strict=strict)}
    finding = (await lab.faults(**pair))["backends.b.id_field"]
    assert finding.change == {"backends": {"b": BY_DOC_ID}}


async def test_one_odd_backend_among_many_is_reported_once(lab, docs):
    good, odd = lab.opensearch(docs), lab.qdrant(docs)

    async def compared(**backends):
        findings = await check(lab.settings(backends))
        return [(f.message[:7], f.level) for f in findings if "sampled ids" in f.message]

    found = await compared(a=good, b=good, c=odd, d=good)
    assert found == [("a and b", "ok"), ("a and c", "problem"), ("a and d", "ok")]
    found = await compared(a=odd, b=good, c=good)
    assert found == [("a and b", "problem"), ("a and c", "problem"), ("b and c", "ok")]


async def test_stores_with_no_id_in_common_join_on_their_text(lab, docs):
    pair = {
        "a": lab.opensearch(docs, random_id, without_id),
        "b": lab.qdrant(docs, random_id, without_id),
    }
    finding = (await lab.faults(**pair))["backends.b.id_field"]
    assert finding.change["backends"]["a"] == {"id_hash": "text"}
    await assert_repaired(lab, finding, **pair)


@pytest.mark.parametrize(
    ("layout", "shape"),
    [
        ("langchain", lambda d: {"page_content": d["text"], "metadata": {"doc_id": d["doc_id"]}}),
        ("haystack", lambda d: {"id": d["doc_id"], "content": d["text"], "meta": {}}),
        ("llamaindex", lambda d: {"_node_content": json.dumps({"text": d["text"]})}),
    ],
)
async def test_a_frameworks_layout_is_recognised(lab, docs, layout, shape):
    pair = {"a": lab.opensearch(docs), "b": lab.qdrant(docs, random_id, shape)}
    finding = (await lab.faults(**pair))["backends.b.id_field"]
    assert finding.change["backends"]["b"]["layout"] == layout
    await assert_repaired(lab, finding, **pair)


async def test_row_numbers_that_collide_are_a_problem(lab, docs):
    pair = {
        "a": lab.opensearch(docs, lambda n, _: n, without_id),
        "b": lab.qdrant(lab.corpus(seed=1), shape=without_id),
    }
    finding = (await lab.faults(**pair))["backends.b.id_field"]
    assert "different documents" in finding.message
    assert finding.change == {"backends": {"a": {"corpus": "a"}, "b": {"corpus": "b"}}}
    await assert_repaired(lab, finding, **pair)


async def test_chunks_subsets_and_bare_ids_are_not_problems(lab, docs):
    whole = lab.opensearch(docs)
    chunks = [
        {"parent": d["doc_id"], "text": " ".join(d["text"].split()[start : start + 5])}
        for d in docs
        for start in (0, 5, 10)
    ]
    assert not await lab.faults({"group_by": "parent"}, a=whole, b=lab.qdrant(chunks))
    assert not await lab.faults(a=whole, b=lab.qdrant(docs[-5:]) | BY_DOC_ID)
    bare = lab.qdrant(docs, shape=lambda d: {"doc_id": d["doc_id"]}) | BY_DOC_ID
    assert not await lab.faults(a=whole, b=bare)
    assert list(await lab.faults({"model": "other"}, a=whole, b=bare)) == ["backends.b.embedder"]
