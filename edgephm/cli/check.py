"""`edgephm check`."""

from edgephm.cli.options import ConfigOption
from edgephm.cli.telling import tell


def check(config: ConfigOption = None) -> None:
    """Check the configuration and the files that it names, without touching a monitor or a broker."""
    from edgephm.config.loading import load_settings
    from edgephm.config.source import input_name
    from edgephm.daemon.startup import Plan

    plan = Plan(load_settings(config))
    for name, transformer in plan.settings.transformers.items():
        for label, (_, table) in transformer.sources.items():
            tell(f"{input_name(name, label)}: {table.place}")
        if not transformer.sources:
            tell(f"{name}: imported readings only")
    for warning in plan.warnings():
        tell(f"warning: {warning}")
    tell("The configuration is valid. `edgephm probe` tries the monitors and the broker.")
