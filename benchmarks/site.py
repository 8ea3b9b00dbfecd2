"""A broker and a daemon in a scratch folder, for the benchmarks that need them."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.support.broker import Mosquitto
from tests.support.daemon import Daemon


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """In /var/tmp, since /tmp is often memory, where a commit costs nothing."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


@contextlib.contextmanager
def running_broker(persistent: bool = False) -> Iterator[Mosquitto]:
    with scratch() as folder:
        broker = Mosquitto(folder, persistent=persistent)
        broker.start()
        with contextlib.closing(broker):
            yield broker


class Site(Daemon):
    """A gateway with a name of its own."""

    def __init__(self, name: str, folder: Path, toml: str) -> None:
        self.name = name
        super().__init__(folder, toml)

    def configure(self, toml: str) -> None:
        self.config.write_text(f'gateway = "{self.name}"\nstate_dir = "{self.state_dir}"\n{toml}')


@contextlib.contextmanager
def running_daemon(toml: str, **options: object) -> Iterator[Daemon]:
    with scratch() as folder, contextlib.closing(Daemon(folder, toml, **options)) as daemon:
        daemon.start()
        yield daemon


def subscribed(count: int) -> str:
    """The configuration of transformers T0, T1... on the topics dga/T0, dga/T1..."""
    return "".join(f'[transformers.T{number}.mqtt]\ntopic = "dga/T{number}"\n' for number in range(count))
