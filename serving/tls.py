"""A listener's TLS files. Each new connection gets the latest set that is whole and valid."""

import ssl
from pathlib import Path
from typing import Any, NamedTuple

import grpc

from langid.errors import InputError
from serving.logs import log


class _Pems(NamedTuple):
    cert: bytes
    key: bytes
    client_ca: bytes | None


class TlsFiles:
    def __init__(self, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._cert, self._key, self._client_ca = cert, key, client_ca
        self._last_error = ""
        try:
            self._load()
        except OSError as error:
            files = ", ".join(str(path) for path in (cert, key, client_ca) if path)
            raise InputError(f"cannot use the TLS files {files}: {error}") from error

    def reload(self) -> bool:
        """True if there is a new set. Contents are compared: a swapped link can keep its times."""
        try:
            if has_changed := self._read() != self.pems:
                self._load()
                log("tls_reloaded")
        except OSError as error:
            if str(error) != self._last_error:
                log("tls_reload_failed", error=str(error))
            self._last_error = str(error)
            return False
        self._last_error = ""
        return has_changed

    def _read(self) -> _Pems:
        client_ca = self._client_ca.read_bytes() if self._client_ca else None
        return _Pems(self._cert.read_bytes(), self._key.read_bytes(), client_ca)

    def _load(self) -> None:
        pems = self._read()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self._client_ca)
        context.load_cert_chain(self._cert, self._key, password="")
        if self._client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
        # OpenSSL checked the files, not the bytes that gRPC will get.
        if self._read() != pems:
            raise OSError("they changed while they were read")
        self.pems, self.context = pems, context


def reloading_context(files: TlsFiles) -> ssl.SSLContext:
    """For asyncio. Unlike a swap in `sni_callback`, it also ends resumption under a removed CA."""

    class Reloading(ssl.SSLContext):
        def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
            files.reload()
            return files.context.wrap_bio(*arguments, **options)

    return Reloading(ssl.PROTOCOL_TLS_SERVER)


def reloading_credentials(files: TlsFiles) -> grpc.ServerCredentials:
    def configuration() -> grpc.ServerCertificateConfiguration:
        cert, key, client_ca = files.pems
        return grpc.ssl_server_certificate_configuration([(key, cert)], client_ca)

    def if_changed() -> Any:
        return configuration() if files.reload() else None

    is_mutual = files.pems.client_ca is not None
    return grpc.dynamic_ssl_server_credentials(configuration(), if_changed, is_mutual)
