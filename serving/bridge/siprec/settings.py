"""Where SIPREC is taken, and from whom."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address

from langid.errors import InputError
from serving.listening import Address, Security


@dataclass(frozen=True)
class SiprecSettings:
    plain: Address | None
    """For UDP and TCP."""
    tls: Address | None
    senders: Sequence[IPv4Network | IPv6Network]
    public_host: str | None
    rtp_ports: range
    quiet_seconds: float
    caller_stream: int = 0
    """Which of two audio streams is the caller's, from 1, if the sender does not show it."""

    def check(self, security: Security) -> None:
        if self.tls and not security.cert:
            raise InputError("--siprec-tls needs --tls-cert and --tls-key")
        if self.plain and not (self.senders or self.plain.is_loopback):
            raise InputError(
                f"anyone could send to {self.plain}; list the senders with --siprec-allow, "
                "or use --siprec-tls with --tls-client-ca"
            )
        if self.tls and not (self.senders or security.client_ca or self.tls.is_loopback):
            raise InputError(
                f"anyone could send to {self.tls}; use --tls-client-ca, --siprec-allow or both"
            )

    def allows(self, host: str) -> bool:
        """With no list, `check` has made sure of loopback or mutual TLS."""
        return not self.senders or any(ip_address(host) in own for own in self.senders)
