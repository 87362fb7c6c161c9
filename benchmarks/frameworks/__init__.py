"""LangChain, LlamaIndex and Haystack, each doing the hybrid search of `benchmarks.contenders`.

Each module has `write`, which stores the documents in the framework's own layout, and `searcher`,
which is a contender. Apart from larger connection pools, their settings are the defaults.
"""

import os

# They read these when they are imported.
os.environ |= {"HAYSTACK_TELEMETRY_ENABLED": "False", "LANGSMITH_TRACING": "false"}
