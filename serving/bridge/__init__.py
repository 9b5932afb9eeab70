"""A thin gRPC client that phone systems can talk to. It has no language logic of its own."""
