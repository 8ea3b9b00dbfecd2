"""Everything that a configuration names, loaded and checked before anything is started or stopped."""

from collections.abc import Iterator

from edgephm.config.network import is_loopback
from edgephm.config.settings import Settings
from edgephm.daemon.opening import diagnosers_for
from edgephm.sources.protocols import sources_for


class Plan:
    def __init__(self, settings: Settings) -> None:
        """Raises InputError for a bad model, profile, bus, certificate or password, or a missing extra."""
        self.settings = settings
        self.output = None
        if settings.mqtt:
            from edgephm.broker.client import Broker

            self.output = Broker(settings.mqtt)
        self.sources = sources_for(settings)
        self.diagnosers = diagnosers_for(settings)
        if settings.scada:
            settings.scada.require_extras()
        if settings.web:
            from edgephm.outputs.web.server import load_tls

            settings.web.read_password()
            load_tls(settings.web)

    def publishes_as(self, other: "Plan") -> bool:
        """Whether both reach the same broker in the same way, under the same name."""
        return self.settings.gateway == other.settings.gateway and self.output == other.output

    def warnings(self) -> Iterator[str]:
        """What is allowed, but probably not meant."""
        settings = self.settings
        for source in self.sources.values():
            yield from source.warnings()
        if not settings.transformers:
            yield "no transformer is configured; add a table such as [transformers.T1.modbus]"
        if not (settings.mqtt or settings.scada):
            yield "without [mqtt] or [scada], no alarm leaves the gateway"
        for section, broker in (("mqtt", settings.mqtt), ("mqtt_input", settings.mqtt_input)):
            if broker and broker.has_password and not broker.uses_tls and not is_loopback(broker.host):
                yield f"{section}: with tls = false, the password crosses the network in clear"
            if broker and broker.protocol == "3.1.1":
                yield f"{section}: on MQTT 3.1.1 a denied message looks delivered; `edgephm probe` tests for that"
