"""The bridge as a session recording server (RFC 7866). The other end is the sender."""
