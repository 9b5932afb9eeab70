"""Finds which of a site's unlabelled calls are the most useful to label."""
