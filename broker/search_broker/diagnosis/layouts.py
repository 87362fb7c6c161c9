"""Recognising the indexes that LangChain, LlamaIndex and Haystack write."""

from msgspec.structs import replace

from search_broker.diagnosis.specimen import NODE
from search_broker.diagnosis.subject import Subject
from search_broker.model.diagnosing import Finding

_SIGNATURES = (
    ("llamaindex", (NODE,)),
    ("llamaindex", (f"metadata.{NODE}",)),
    ("langchain", ("page_content", "metadata")),
    ("langchain", ("text", "metadata", "vector_field")),
    ("haystack", ("id", "content", "meta")),
)
# In OpenSearch, Haystack's mark is the fields that it leaves null.
_HAYSTACK_KEYS = {"id", "content", "blob", "score"}


def unset_layout(subject: Subject) -> str | None:
    """The layout that its documents have, if its settings could name one and do not."""
    if getattr(subject.settings, "layout", "not a setting") is not None:
        return None
    for specimen in subject.sample:
        for layout, paths in _SIGNATURES:
            if all(map(specimen.has, paths)):
                return layout
        if specimen.document.keys() >= _HAYSTACK_KEYS:
            return "haystack"
    return None


def with_layout_hint(finding: Finding, subject: Subject) -> Finding:
    if layout := unset_layout(subject):
        fix = f"Its documents have the {layout} layout, so set `layout`. {finding.fix or ''}"
        return replace(finding, fix=fix, change={"backends": {subject.name: {"layout": layout}}})
    return finding
