import json
import os
import signal
import socket
import subprocess
import threading
import uuid

from tests.support.command import EDGEPHM, edgephm
from tests.support.waiting import wait_for


class Daemon:
    """`edgephm run` in a process of its own, with a stand-in for systemd's notify socket."""

    arguments = ("run",)

    def __init__(self, folder, toml, env=None, command=EDGEPHM, **popen):
        self.config = folder / "edgephm.toml"
        self.state_dir = folder / "state"
        self.notifications = []
        self.process = None
        self._log = folder / "daemon.log"
        self._command, self._popen = command, popen
        address = f"edgephm-test-{uuid.uuid4().hex}"
        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(f"\0{address}")
        self._env = {**os.environ, "NOTIFY_SOCKET": f"@{address}", **(env or {})}
        threading.Thread(target=self._listen, daemon=True).start()
        self.configure(toml)

    def _listen(self):
        while datagram := self._notify.recv(4096):
            self.notifications += datagram.decode().splitlines()

    def configure(self, toml):
        self.config.write_text(f'gateway = "north"\nstate_dir = "{self.state_dir}"\n{toml}')

    def _until_ready(self, cause):
        before = self.notifications.count("READY=1")
        cause()
        self.wait_until_ready(before)

    def wait_until_ready(self, before):
        """`before` is how often it has said so already."""
        wait_for(lambda: self.notifications.count("READY=1") > before or self.process.poll() is not None, "READY", 200)
        assert self.process.poll() is None, self.log

    def spawn(self):
        with self._log.open("ab") as log:
            command = [*self._command, *self.arguments, "-c", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=self._env, **self._popen)

    def start(self):
        self._until_ready(self.spawn)

    def reload(self, toml):
        self.configure(toml)
        self._until_ready(lambda: self.process.send_signal(signal.SIGHUP))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        if self.process:
            self.kill()
        self._notify.shutdown(socket.SHUT_RDWR)

    @property
    def log(self):
        return self._log.read_text()

    def run(self, *arguments, **options):
        """Run another edgephm command with this daemon's configuration."""
        return edgephm(*arguments, "-c", self.config, **options)

    def status(self):
        """The gateway's status record, straight from the control socket."""
        from edgephm.daemon.requests import Status, ask

        return json.loads(ask(self.state_dir, Status()))

    def transformer(self, name="T1"):
        return next(entry for entry in self.status()["transformers"] if entry["name"] == name)
