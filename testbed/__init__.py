"""Real servers, simulated phone systems and real speech, for both tests and benchmarks."""
