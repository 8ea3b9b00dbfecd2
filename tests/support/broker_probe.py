from edgephm.broker.client import Broker
from edgephm.config.network import BrokerSettings
from edgephm.outputs.mqtt.probe import probe_output


def probed(**settings):
    """What `probe` finds of the broker of the gateway `north`, with T1, T2 and commands."""
    return list(probe_output(Broker(BrokerSettings(**settings)), "north", ["T1", "T2"], True))


def failures(**settings):
    return [words for verdict, words in probed(**settings) if verdict == "failed"]
