"""Bytes and files in, 8 kHz speech out."""
