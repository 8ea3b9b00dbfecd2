import os
import pty
import select
import sys

from edgephm.cli import progress
from edgephm.cli.printing import tell
from edgephm.cli.progress import Progress


def read_until(terminal, *texts):
    shown = b""
    while not all(text in shown for text in texts):
        assert select.select([terminal], [], [], 20)[0], shown
        shown += os.read(terminal, 4096)


def test_a_terminal_sees_the_stage_its_share_and_what_is_told(monkeypatch):
    terminal, other_end = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with os.fdopen(other_end, "w") as stderr, monkeypatch.context() as patched:
        patched.setattr(sys, "stderr", stderr)
        with Progress() as shown:
            shown.begin("Storing [T1]", 10_000)
            assert list(shown.counting(range(5000))) == list(range(5000))
            read_until(terminal, b"Storing [T1]", b"50%")
            tell("row 7: [bold] :smile:")
            read_until(terminal, b"row 7: [bold] :smile:")
    os.close(terminal)


def test_a_script_sees_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with Progress() as shown:
        shown.begin("Storing", 3)
        assert list(shown.counting("abc")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")
