"""`search-broker check`: comparing the settings with the services, without changing either."""
