"""`python -m search_broker` is the `search-broker` command."""

from search_broker.cli import main

if __name__ == "__main__":
    main()
