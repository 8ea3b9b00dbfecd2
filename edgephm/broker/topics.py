"""The gateway's topics. Names are checked in the configuration, so each is exactly one level; `+` gives a filter."""

ROOT = "edgephm"


def status(gateway: str) -> str:
    return f"{ROOT}/{gateway}/status"


def reading(gateway: str, transformer: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/reading"


def summary(gateway: str, transformer: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/summary"


def calls_nobody(topic: str) -> bool:
    """Whether it is one on which no alarm rests."""
    return topic.split("/")[3:] in (["summary"], ["journal"])


def event(gateway: str, transformer: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/event"


def alarm(gateway: str, transformer: str, kind: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/alarm/{kind}"


def command(gateway: str, transformer: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/command"


def result(gateway: str, transformer: str) -> str:
    return f"{ROOT}/{gateway}/{transformer}/result"


def ask(gateway: str) -> str:
    """Where a hub asks for the journal."""
    return f"{ROOT}/{gateway}/gateway/ask"


def journal(gateway: str) -> str:
    return f"{ROOT}/{gateway}/gateway/journal"


def probe(gateway: str) -> str:
    return f"{ROOT}/{gateway}/probe"


def bridge(gateway: str) -> str:
    """Where a central Mosquitto says, as 1 or 0, whether the bridge from a gateway's own broker is up."""
    return f"{ROOT}/{gateway}/bridge"
