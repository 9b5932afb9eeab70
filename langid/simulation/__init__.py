"""Simulated telephone lines, voices and calls, for training, tests, load and the report."""
