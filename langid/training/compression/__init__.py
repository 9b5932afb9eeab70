"""Learns how to prune the encoder, by distillation from the unpruned one."""
