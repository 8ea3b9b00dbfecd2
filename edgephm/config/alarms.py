"""A transformer's alarm settings: `[transformers.NAME.alarms]`."""

from edgephm.config.section import Duration, Section


class AlarmSettings(Section):
    interval: Duration | None = None  # expected time between readings; by default the profile's cycle, or learned
