"""Loading files into the backends: `search-broker index`."""
