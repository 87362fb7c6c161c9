"""Where LangChain, LlamaIndex and Haystack put things in a point's payload."""

from search_broker.plugin import Naming

LAYOUTS = {
    "langchain": Naming(field_map={"text": "page_content"}, metadata="metadata"),
    "llamaindex": Naming(
        field_map={
            "text": "_node_content.text",
            # Metadata whose name is taken goes where LlamaIndex's other stores keep it.
            "metadata.text": "text",
            "metadata.metadata": "metadata",
        },
        alias="metadata",
        parent_path="ref_doc_id",
        packed="_node_content",
        hidden=("_node_content", "_node_type", "doc_id", "document_id", "ref_doc_id"),
    ),
    "haystack": Naming(
        field_map={"text": "content"},
        metadata="meta",
        # In OpenSearch too, Haystack keeps metadata with these names under `meta`.
        reserved=("id", "content", "blob", "score", "embedding", "sparse_embedding"),
        hidden=("id", "blob", "score", "sparse_embedding"),
        id_path="id",
    ),
}
