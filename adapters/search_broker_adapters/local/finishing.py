"""Letting tantivy write its files on another core, while the next batches are appended."""

from concurrent.futures import ThreadPoolExecutor, wait

from msgspec.structs import replace

from search_broker_adapters.local.building import Draft
from search_broker_adapters.local.folder import Manifest
from search_broker_adapters.local.integrity import Damaged
from search_broker_adapters.local.terms import Terms


class Finishing:
    """No manifest names the draft, so any other writer may remove it, as it would after a crash."""

    def __init__(self, draft: Draft) -> None:
        self.path, self.base = draft.path, draft.base
        thread = ThreadPoolExecutor(1, thread_name_prefix="search-broker-local")
        self._outcome = thread.submit(draft.finished)
        thread.shutdown(wait=False)

    def is_done(self) -> bool:
        return self._outcome.done()

    def wait(self) -> None:
        wait([self._outcome])

    def added_to(self, manifest: Manifest, current: Terms) -> Manifest | None:
        """Under the lock. None if the draft failed, is not whole, or has been overtaken."""
        if self._outcome.exception() or manifest.head.terms != self.base.head.terms:
            return None
        made = self._outcome.result()
        manifest = replace(manifest, checksums=made.checksums).with_head(
            terms=made.head.terms, indexed=made.head.indexed, lengths=made.head.lengths
        )
        try:
            Terms(self.path.parent, manifest, current.stamps)
        except Damaged:
            return None
        return manifest
