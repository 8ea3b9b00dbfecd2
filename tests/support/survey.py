from edgephm.broker.client import Broker
from edgephm.config.mqtt import BrokerSettings
from edgephm.outputs.mqtt.survey import survey_output


def surveyed(**settings):
    """What `probe` finds of the broker of the gateway `north`, with T1, T2 and commands."""
    return list(survey_output(Broker(BrokerSettings(**settings)), "north", ["T1", "T2"], True))


def failures(**settings):
    return [words for verdict, words in surveyed(**settings) if verdict == "failed"]
