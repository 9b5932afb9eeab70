"""The bias report and the benchmarks. They drive the same call object as the server."""
