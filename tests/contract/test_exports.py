"""`search_broker.plugin` is a public interface, so a change to its names must be deliberate."""

import subprocess
import sys

import pytest

from search_broker import plugin

EXPORTS = """
Adapter And BackendError BackendQuery BackendSettings BasicAuthSettings CONTEXT_FIELDS Candidate
CandidateList ConfigError ConfigPath ConnectionSettings Counting Counts Deferral Diagnosable
Diagnostician Duration EXPECTED_TIMEOUT Embedder EmbedderSettings Exists Fault Fetches FieldKind
FieldPath Filter Finding HeaderName HoldsVectors HttpClient IndexAdapter IndexName IndexSettings
Inventory ListingDiagnostician MATCH_END MATCH_START MAX_TEXT_LENGTH Naming Not OneOf Or Outcome
Plan QUERY_CUT RESERVED Range Record Refreshing RemoteSettings Report RerankSettings Reranker
ResultSet SearchContext Section Selection Stage StageSettings StatusError Store Stored Test
Tokenizer Tokenizes TooLong Unenforceable UnusableIndex Value Vector VerifiableSettings Writable
Writer as_text ask_shortening basic_auth bearer counted covers decode elements empty fold holding
instant leaves matches needs_extra now outer_paths owner_of parse_filter paths_in plain_words put_at
readings require_same_model restricted some_of split_key suggest tests_in to_syntax unusable
value_at values_at without_redundant
"""


def test_the_exports_are_these_and_each_exists():
    assert sorted(plugin.__all__) == EXPORTS.split()
    assert [name for name in plugin.__all__ if not hasattr(plugin, name)] == []
    assert not hasattr(plugin, "Missing")


@pytest.mark.parametrize(
    "modules",
    [
        "search_broker.plugin",
        "search_broker_adapters.local.keyword, search_broker_adapters.local.vector",
    ],
)
def test_no_http_library_is_imported_until_it_is_needed(modules):
    code = f"import sys, {modules}; print({{'aiohttp', 'httpx'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
