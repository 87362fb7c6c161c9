"""Every feature beside a plain search. The sidecar imports this for its stage, so it is light."""


def reverse(query, hits):
    return hits[::-1]
