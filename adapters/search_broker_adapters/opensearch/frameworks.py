"""Where LangChain, LlamaIndex and Haystack put things in an OpenSearch index."""

from search_broker.plugin import Naming

_NODE_NOTES = ("_node_content", "_node_type", "doc_id", "document_id", "ref_doc_id")

LAYOUTS = {
    "langchain": Naming(field_map={"text": "text"}, metadata="metadata"),
    "llamaindex": Naming(
        field_map={"text": "content"},
        parent_path="metadata.ref_doc_id",
        metadata="metadata",
        hidden=tuple(f"metadata.{name}" for name in _NODE_NOTES),
    ),
    "haystack": Naming(
        field_map={"text": "content"}, hidden=("id", "blob", "score", "sparse_embedding")
    ),
}
