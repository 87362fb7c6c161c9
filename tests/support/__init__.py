"""Real engines and scriptable servers, shared by the tests and the benchmarks."""
