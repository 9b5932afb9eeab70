"""Adapts a trained model to a site's own recordings."""
