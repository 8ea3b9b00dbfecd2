"""Words for the person at the terminal. They go to standard error, which leaves standard output to the records."""

import sys

from edgephm.outputs.text import printable


def tell(*paragraphs: str) -> None:
    sys.stdout.flush()
    for paragraph in paragraphs:
        print("\n".join(map(printable, paragraph.split("\n"))), file=sys.stderr, flush=True)
