"""The embedded backends: `local-keyword` and `local-vector`.

Stored format, version 2. KIND is `keyword` or `vector`, so one folder can hold one of each:

    local-KIND.json       the manifest (`folder.Manifest`): how much of which files is committed
    local-KIND.next       the next manifest, while a change is under way (`transaction`)
    local-KIND.lock       held by the writer; the system frees it if that process dies
    local-KIND.queue      held by the writer whose turn is next
    local-KIND-<32 hex>/  a generation
        documents.log     each document written, and each key deleted (`log`)
        changes.log       for each commit, the keys of its rows and the rows that it ended
        vectors.f32       vector only: a unit vector for each row, as little-endian float32
        terms-<32 hex>/   a tantivy index of all but the most recent rows (`terms`)

The logs and the vectors are the truth, and are only appended to. Every document written takes the
next row number, and replacing or deleting one leaves a dead row. A commit appends, flushes, and
then replaces the manifest in one rename. Readers look at the manifest on each search, and read
only what it has gained.

A tantivy commit costs many times more than that, so it is made once enough rows have gathered.
Until then they are searched in memory. A generation with too many dead rows is written anew.

Format 1 had only a tantivy index and the vectors. It is searched as it is (`format_1`), and the
first writer copies it into a generation of format 2.
"""

from importlib.util import find_spec

from search_broker.plugin import needs_extra

if not all(map(find_spec, ("filelock", "numkong", "numpy", "tantivy"))):
    raise ImportError(needs_extra("it", "local"))
