"""Makes paho clients for one broker, and the ids by which it knows them."""

import re
import socket
import ssl
from typing import cast

from paho.mqtt import _packet
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgephm.broker import topics
from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm.times import YEAR

MAX_PACKET_BYTES = 1 << 20
CLOSED = "the connection was closed"
# Input stays unacknowledged while the disk is full; a wide window keeps readings coming meanwhile.
_RECEIVE_MAXIMUM = 1000
_SESSION_EXPIRY = int(YEAR)


class _ReceivedProperties(Properties):
    """paho builds its tables of MQTT 5 properties again for each packet, which takes a sixth of a reading's time.

    This is the only use of paho below its documented interface. pyproject.toml bounds its version, and
    tests/broker/test_client.py fails if the hook moves.
    """

    _tables = Properties(PacketTypes.PUBLISH)
    types, names, properties = _tables.types, _tables.names, _tables.properties

    def __init__(self, packet_type: int) -> None:
        vars(self)["packetType"] = packet_type

    def clear(self) -> None:
        """paho calls this only to unpack into a new one, which is empty."""


vars(_packet)["Properties"] = _ReceivedProperties


class Broker:
    """A broker's address and credentials. Secrets are read here, once, so a missing one is a configuration error."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.settings = settings
        self.speaks_mqtt5 = settings.protocol == "5"
        self._password = settings.read_password()
        self._tls = _tls_context(settings) if settings.uses_tls else None
        certificates = [path.read_bytes() for path in (settings.ca_file, settings.cert_file) if path]
        self._identity = (settings, self._password, certificates)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Broker) and self._identity == other._identity

    def __str__(self) -> str:
        return "{}:{}".format(*self.settings.address)

    def new_client(self, client_id: str, *, persistent: bool = False, manual_ack: bool = False) -> Client:
        """Return a client that connects on `reconnect()` or `loop_start()`.

        With `persistent`, the broker keeps its subscriptions and its messages while it is away.
        """
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.speaks_mqtt5 else not persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if self.speaks_mqtt5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,  # or paho would fall back to MQTT 3.1, on a socket that nobody watches
            manual_ack=manual_ack,
        )
        client.max_inflight_messages = 0  # callers keep their own window
        client.on_socket_open = _send_without_delay
        if self.settings.username:
            client.username_pw_set(self.settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        host, port = self.settings.address
        if self.speaks_mqtt5:
            limits = Properties(PacketTypes.CONNECT)
            limits.SessionExpiryInterval = _SESSION_EXPIRY if persistent else 0
            limits.ReceiveMaximum = _RECEIVE_MAXIMUM
            limits.MaximumPacketSize = MAX_PACKET_BYTES
            client.connect_async(host, port, self.settings.keepalive, clean_start=not persistent, properties=limits)
        else:
            client.connect_async(host, port, self.settings.keepalive)
        return client

    def explain(self, cause: object) -> str:
        """Put a failure to connect (an exception or a reason code) into words, with the likely fix."""
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({cause.verify_message}); check ca_file, host and the clock"
        if self._tls and isinstance(cause, ssl.SSLError | ConnectionResetError):
            return f"TLS failed ({cause}); check cert_file, or set tls = false if this port has no TLS"
        if isinstance(cause, OSError):
            return cause.strerror or str(cause)
        if cause == "Unsupported protocol version":
            return 'it refuses this MQTT version; try protocol = "3.1.1"'
        if cause in ("Not authorized", "Bad user name or password"):
            return "not authorised; check username and password"
        if cause == "Client identifier not valid":
            return "it refuses the client id; check client_id, and that keepalive is within its limit"
        return CLOSED if cause == "Unspecified error" else str(cause)

    def explain_silence(self) -> str:
        """Put into words a connection that was closed before any answer."""
        older = ', or try protocol = "3.1.1"' if self.speaks_mqtt5 else ""
        return f"it hangs up without an answer; check port, tls and the client certificate{older}"


def send_barrier(client: Client) -> int:
    """Send a request that changes nothing, and return its id. An answer shows that all before it has been read."""
    return client.unsubscribe(topics.ROOT)[1] or 0


def _tls_context(settings: BrokerSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise InputError(f"cannot load ca_file {settings.ca_file}: {error.strerror}") from None
    # Python 3.13 turns this on, and then refuses a CA without a key usage, such as Mosquitto's manual makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.cert_file:
        try:
            # An empty password makes an encrypted key an error rather than a prompt that nobody sees.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            files = f"cert_file {settings.cert_file} with key_file {settings.key_file}"
            raise InputError(f"cannot load {files}; they must be unencrypted PEM: {error.strerror}") from None
    return context


def _send_without_delay(_client: Client, _userdata: object, connection: object) -> None:
    """Without this, the second of two messages waits some 40 ms for the first one's TCP acknowledgement."""
    cast(socket.socket, connection).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def publisher_id(broker: BrokerSettings, gateway: str) -> str:
    """A broker's backlog goes with a client id, so these must never change.

    `edgephm-north-2` is an input of `north`, so the gateway `north-2` takes the number 0, which no input has.
    """
    if re.search(r"-[0-9]+$", gateway) and not broker.client_id:
        return input_id(broker, gateway, 0)
    return _stem(broker, gateway)


def input_id(broker: BrokerSettings, gateway: str, number: int, label: str = "") -> str:
    """The transformer's number, unlike its name, survives a rename."""
    return f"{_stem(broker, gateway)}-{number}" + (f":{label}" if label else "")


def _stem(broker: BrokerSettings, gateway: str) -> str:
    return broker.client_id or f"edgephm-{gateway}"
