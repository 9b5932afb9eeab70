"""The bias report."""
