class Refusal(Exception):
    """A request that gets an error status, in Qdrant's error shape."""

    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def unsupported(feature):
    """Ignoring part of a request would let a test pass for the wrong reason."""
    return Refusal(501, f"The test front does not implement {feature}")
