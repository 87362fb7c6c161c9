"""For testing applications and plug-ins. `search_broker.testing.contract` also needs pytest."""

from search_broker.testing.fake import FakeBackend

__all__ = ["FakeBackend"]
