"""The gRPC service, its clients and the telephony bridge."""
