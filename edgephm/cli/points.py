"""`edgephm points`."""

from edgephm.cli.options import ConfigOption, Format, FormatOption
from edgephm.config.location import DEFAULT_CONFIG
from edgephm.errors import InputError


def points(config: ConfigOption = None, output: FormatOption = Format.TABLE) -> None:
    """List the SCADA registers, for whoever sets up the station RTU."""
    from edgephm.cli.printing import print_records
    from edgephm.config.loading import load_settings
    from edgephm.outputs.scada.points import Listed, point_list

    if not (scada := load_settings(config).scada):
        raise InputError(f"{config or DEFAULT_CONFIG} has no [scada] table; add one to serve registers")
    print_records(point_list(scada.blocks), output, Listed.__struct_fields__)
