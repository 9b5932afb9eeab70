"""Labelled clips: manifests, splits and provenance."""
