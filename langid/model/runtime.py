"""ONNX Runtime, set up one way for every graph."""

from pathlib import Path

from onnxruntime import InferenceSession, SessionOptions


def open_session(model: Path | bytes) -> InferenceSession:
    """One thread a run: calls are the unit of parallelism, and scores never depend on load."""
    options = SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Snippets differ in length, and a memory plan would be kept for each length.
    options.enable_mem_pattern = False
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])
