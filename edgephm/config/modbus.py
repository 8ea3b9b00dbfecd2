"""A polled monitor: `[transformers.NAME.modbus]`."""

from pydantic import Field

from edgephm.config.section import Section


class ModbusSettings(Section):
    url: str
    unit: int | None = Field(None, ge=0, le=255)
    profile: str
    poll: float = Field(60, gt=0)
    timeout: float | None = Field(None, gt=0)
