"""The gRPC interface: stubs generated from proto/ by `make stubs`, and their translation."""
