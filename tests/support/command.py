import json
import subprocess
import sys

EDGEPHM = [sys.executable, "-m", "edgephm"]


def edgephm(*arguments, expect=0, **options):
    """Run the command as a user would, and check its exit status."""
    done = subprocess.run([*EDGEPHM, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == expect, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def records(*arguments, **options):
    return [json.loads(line) for line in edgephm(*arguments, "--format", "jsonl", **options).stdout.splitlines()]
