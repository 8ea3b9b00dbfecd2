"""mbpoll, standing in for a station RTU."""

import re
import subprocess


def mbpoll(port, *options, write=()):
    command = ["mbpoll", "-1", "-o", "10", "-p", str(port), *options, "127.0.0.1", *write]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def polled(port, *options):
    return [float(value) for value in re.findall(r"^\[\d+\]:\s+(\S+)", mbpoll(port, *options).stdout, re.MULTILINE)]
