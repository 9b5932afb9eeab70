"""The test caller and the load generator."""
