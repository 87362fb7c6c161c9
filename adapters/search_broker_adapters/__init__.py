"""The built-in plug-ins. The broker loads them through entry points, like anyone else's."""
