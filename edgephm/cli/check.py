"""`edgephm check`."""

import sys

from edgephm.cli.options import ConfigOption
from edgephm.cli.printing import printable


def check(config: ConfigOption = None) -> None:
    """Check the configuration and the files that it names, without touching a monitor or a broker."""
    from edgephm.config.loading import load_settings
    from edgephm.daemon.plan import Plan

    plan = Plan(load_settings(config))
    for name, transformer in plan.settings.transformers.items():
        print(printable(f"{name}: {transformer.source or 'imported readings only'}"), file=sys.stderr)
    for warning in plan.warnings():
        print(printable(f"warning: {warning}"), file=sys.stderr)
    print("The configuration is valid. `edgephm probe` tries the monitors and the broker.", file=sys.stderr)
