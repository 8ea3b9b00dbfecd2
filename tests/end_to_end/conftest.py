import json
import os
import signal
import subprocess

import pytest

from tests.support.waiting import wait_for


class Program:
    """A process in a group of its own, whose output can be read while it runs."""

    def __init__(self, folder, command, env):
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env, process_group=0
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def records(self, **fields):
        whole_lines = self.stdout.split("\n")[:-1]
        return [record for record in map(json.loads, whole_lines) if fields.items() <= record.items()]

    def wait_for(self, condition, what):
        """Fail at once if the program ends first."""
        wait_for(lambda: self.process.poll() is not None or condition(), what, timeout=200)
        found = condition()
        assert found, f"ended without {what}"
        return found

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        print(self.stdout[-5000:], self.stderr)


@pytest.fixture
def start(tmp_path_factory):
    programs = []

    def start(*command, **variables):
        programs.append(Program(tmp_path_factory.mktemp("program"), command, os.environ | variables))
        return programs[-1]

    yield start
    for program in programs:
        program.close()
