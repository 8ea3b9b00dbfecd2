"""Serves a site on threads of its own, with a bound on everything that a client can hold.

Cheroot has no settings for these bounds, so its internals are subclassed. pyproject.toml bounds its version, and
tests/test_library_internals.py fails if they change.
"""

import contextlib
import logging
import queue
import socket
import ssl
import threading
from concurrent.futures import Future
from typing import Final
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.server import HeaderReader, HTTPConnection, HTTPRequest
from cheroot.ssl.builtin import BuiltinSSLAdapter

from edgephm.config.network import HttpSettings
from edgephm.errors import InputError

MAX_IDLE_CONNECTIONS: Final = 64
_MAX_WAITING_REQUESTS: Final = 32
_MAX_HEADER_BYTES: Final = 16_384
_SILENCE_SECONDS: Final = 10
_REQUEST_SECONDS: Final = 60
_KNOCK_AFTER_SECONDS: Final = 0.05

log = logging.getLogger(__name__)
_in_hand = threading.local()


def lift_deadline() -> None:
    """Let the request that this thread is answering take its time, once its client is known. It may not fall silent."""
    if deadline := getattr(_in_hand, "deadline", None):
        deadline.cancel()


class WebServer:
    def __init__(self, settings: HttpSettings, site: WSGIApplication, workers: int = 4, max_body: int = 0) -> None:
        self._listen = settings.listen
        self._server = _Server(settings.address, site, workers, max_body)
        self._server.ssl_adapter = load_tls(settings)
        self._listening: Future[None] = Future()
        self._thread = threading.Thread(target=self._serve, name="web", daemon=True)

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        self._thread.start()
        try:
            self._listening.result()
        except (OSError, ValueError) as error:
            raise InputError(f"web.listen: cannot listen on {self._listen}: {error}") from None

    def stop(self) -> None:
        knock = threading.Timer(_KNOCK_AFTER_SECONDS, self._knock)
        knock.start()
        self._server.stop()
        knock.cancel()

    def _knock(self) -> None:
        """Cheroot notices that it is to stop only when it wakes."""
        with contextlib.suppress(OSError):
            socket.create_connection(self._server.bind_addr, timeout=1).close()

    def _serve(self) -> None:
        try:
            self._server.prepare()  # here, so that the workers are daemon threads too and cannot hold up an exit
        except Exception as error:  # noqa: BLE001  (raised again by `start`)
            self._listening.set_exception(error)
        else:
            self._listening.set_result(None)
            self._server.serve()


class _Headers(HeaderReader):
    def _allow_header(self, key_name: bytes) -> bool:
        """WSGI would take Remote_User for a proxy's Remote-User. Cheroot's own reader for this fails on bytes."""
        return b"_" not in key_name


class _Request(HTTPRequest):
    header_reader = _Headers()


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request

    def communicate(self) -> bool:
        """The socket's timeout starts afresh at each byte, so a trickling client needs a deadline as well."""
        _in_hand.deadline = deadline = threading.Timer(_REQUEST_SECONDS, self._cut_off)
        deadline.start()
        try:
            return self._shake_hands() and bool(HTTPConnection.communicate(self))
        finally:
            deadline.cancel()

    def close(self) -> None:
        """Cheroot leaves the writer to the collector, which would try again to send what the client did not take."""
        self.wfile.raw.close()
        HTTPConnection.close(self)

    def _shake_hands(self) -> bool:
        try:
            if isinstance(self.socket, ssl.SSLSocket):
                self.socket.do_handshake()  # does nothing once it is done
        except OSError as error:
            log.debug("web: no TLS handshake with %s: %s", self.remote_addr, error)
            return False
        return True

    def _cut_off(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class _Server(wsgi.Server):
    ConnectionClass = _Connection
    expiration_interval = _SILENCE_SECONDS  # how often it wakes when idle; by default twice a second
    keep_alive_conn_limit = MAX_IDLE_CONNECTIONS
    max_request_header_size = _MAX_HEADER_BYTES

    def __init__(self, address: tuple[str, int], site: WSGIApplication, workers: int, max_body: int) -> None:
        self.max_request_body_size = max(max_body, 1)  # zero would mean no limit
        super().__init__(
            address,
            site,
            numthreads=workers,
            server_name="edgephm",
            request_queue_size=MAX_IDLE_CONNECTIONS,
            timeout=_SILENCE_SECONDS,
            shutdown_timeout=0,
            accepted_queue_size=_MAX_WAITING_REQUESTS,
            accepted_queue_timeout=0,
        )

    def process_conn(self, conn: HTTPConnection) -> None:
        """A new connection gets a worker only once it speaks: browsers open spare ones that never do."""
        if conn.last_used is not None:
            try:
                self.requests.put(conn)
            except queue.Full:
                conn.close()
        elif self.can_add_keepalive_connection:
            self.put_conn(conn)
        else:
            conn.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, "web: %s", msg, exc_info=traceback)


class _LateHandshake(BuiltinSSLAdapter):
    """Cheroot shakes hands on the one thread that accepts, where a silent client would hold up all the others."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}


def load_tls(settings: HttpSettings) -> BuiltinSSLAdapter | None:
    certificate, key = settings.cert_file, settings.key_file
    if not certificate:
        return None
    try:
        # The empty password makes an encrypted key an error, where OpenSSL would wait at a prompt.
        return _LateHandshake(str(certificate), str(key or certificate), private_key_password="")
    except OSError as error:
        raise InputError(
            f"web.cert_file: cannot use {certificate} with the key in {key or certificate}: {error.strerror}; "
            "both must be readable PEM, the key unencrypted"
        ) from None
