"""Builds and prunes the ONNX graphs that `langid.model` runs. It needs no torch."""
