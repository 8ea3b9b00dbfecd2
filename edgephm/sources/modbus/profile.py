"""A monitor's register map, which is data: see docs/profiles.md."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from edgephm.config.inputs import Cycle, ModbusSettings, QuantityName
from edgephm.config.modbus import LineOptions, is_profile_path
from edgephm.config.section import Section, load
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import GASES, MAX_PPM, QUANTITY, Instrument
from edgephm.sources.thinning import LARGE_CHANGE
from edgephm.sources.units import NO_RATING, OWN_UNIT, Rating, Unit, declared_unit

BUILT_IN = Path(__file__).with_name("profiles")
TEMPLATE = BUILT_IN / "template.toml"
TEMPLATES = {path.stem: path for path in sorted(BUILT_IN.glob("templates/*.toml"))}  # for one kind of device each
DISCRETE_INPUTS, HOLDING_REGISTERS, INPUT_REGISTERS = 2, 3, 4
LAST_ADDRESS = 0xFFFF
_MAX_ENTRIES = 64
_HEAT = ("load", "ambient_temp", "winding_temp")

RegisterType = Literal["int16", "uint16", "int32", "uint32", "float32"]
_Number = Annotated[float, Field(ge=-1e39, le=1e39)]
_Codes = Annotated[list[Annotated[float, Field(allow_inf_nan=True)]], Field(max_length=_MAX_ENTRIES)]
_Words = Annotated[str, Field(max_length=200, pattern=r"^[^\p{C}]*$")]


class RegisterSpan(NamedTuple):
    """Neighbouring registers (or discrete inputs), by their addresses on the wire."""

    function: int
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size

    def holds(self, other: "RegisterSpan") -> bool:
        return self.function == other.function and self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "RegisterSpan") -> bool:
        return self.function == other.function and self.start < other.end and other.start < self.end


class Location(Section):
    """Somewhere in the monitor's tables. `address` is the number in its manual."""

    address: int = Field(ge=0)
    function: Literal[2, 3, 4] | None = None

    @property
    def size(self) -> int:
        return 1


class RegisterBlock(Location):
    """Addresses that are read in one request, whether or not the profile uses them all."""

    count: int = Field(ge=1, le=LAST_ADDRESS)

    @property
    def size(self) -> int:
        return self.count


class Flag(Location):
    """Status bits. Unless those in `mask` equal `good`, values are invalid."""

    mask: int = Field(1, ge=1, le=0xFFFF)
    good: int = Field(ge=0, le=0xFFFF)
    reason: _Words
    applies_to: list[QuantityName] = []  # every value, by default

    @model_validator(mode="after")
    def _can_be_good(self) -> Self:
        if self.good & ~self.mask:
            raise ValueError("good has bits that are not in mask")
        if self.function == DISCRETE_INPUTS and self.mask != 1:
            raise ValueError("a discrete input is one bit, so it takes no mask")
        return self

    def guards(self, quantity: str) -> bool:
        return not self.applies_to or quantity in self.applies_to


class Register(Location):
    function: Literal[3, 4] | None = None
    type: RegisterType

    @property
    def size(self) -> int:
        return 2 if self.type.endswith("32") else 1


class Constant(Register):
    """A register whose content is known, which proves the addresses and the word order."""

    value: _Number


class StatedAccuracy(Section):
    """Whichever of the two is larger."""

    ppm: float = Field(0, ge=0, le=MAX_PPM)
    percent: float = Field(0, ge=0, lt=100)


class ValueRegister(Register):
    scale: _Number = 1
    offset: _Number = 0
    unit: _Words | None = None  # of the scaled number, and of `range`; by default the quantity's own
    sentinels: _Codes = []  # raw contents that mean "no value"
    clipped_high: _Codes = []
    clipped_low: _Codes = []
    range: tuple[_Number, _Number] | None = None
    detection_limit: float | None = Field(None, gt=0, le=MAX_PPM)
    accuracy: StatedAccuracy | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.scale == 0:
            raise ValueError("scale cannot be 0")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range should be [lowest, highest]")
        if (self.clipped_high or self.clipped_low) and not self.range:
            raise ValueError("clipping codes stand for the ends of the range, so range is needed")
        return self


class Profile(LineOptions):
    description: _Words = ""
    address_base: int = Field(ge=-1)  # -1 is for a device that is itself off by one
    function: Literal[3, 4] = 3
    word_order: Literal["high-first", "low-first"] | None = None
    swap_bytes: bool = False
    cycle: Cycle
    rolling_mean: bool = False
    values: dict[QuantityName, ValueRegister] = Field(min_length=1)
    flags: list[Flag] = Field([], max_length=_MAX_ENTRIES)
    constant: Constant | None = None
    blocks: list[RegisterBlock] = Field([], max_length=_MAX_ENTRIES)
    _rating: Rating = NO_RATING

    def rated(self, rating: Rating) -> Self:
        """Return it as it is used on one transformer, or raise InputError if its load needs more of the rating."""
        profile = self.model_copy()
        profile._rating = rating
        for name, value in self.values.items():
            if value.unit:
                declared_unit(value.unit, name, rating)
        return profile

    def unit_of(self, quantity: str) -> Unit:
        name = self.values[quantity].unit
        return declared_unit(name, quantity).rated(self._rating) if name else OWN_UNIT

    @property
    def metered(self) -> frozenset[str]:
        """The quantities of which every poll is a sample. Beside gases, only load or heat is worth that."""
        if self.values.keys() <= LARGE_CHANGE.keys():
            return frozenset(self.values)
        return frozenset(self.values.keys() & {"oil_temp", *_HEAT} if self.values.keys() & _HEAT else ())

    @property
    def instrument(self) -> Instrument:
        stated = {quantity: value.accuracy for quantity, value in self.values.items() if value.accuracy}
        return Instrument(self.cycle, {quantity: (it.ppm, it.percent / 100) for quantity, it in stated.items()})

    @property
    def leading(self) -> frozenset[str]:
        """The quantities whose change makes a reading: its gases, if it has any."""
        return frozenset(self.values.keys() & GASES or self.values)

    def span(self, place: Location) -> RegisterSpan:
        return RegisterSpan(place.function or self.function, place.address - self.address_base, place.size)

    def places(self) -> Iterator[tuple[str, Location]]:
        """Yield all that must be read, each with its key in the file."""
        if self.constant:
            yield "constant", self.constant
        yield from ((f"flags.{index}", flag) for index, flag in enumerate(self.flags))
        yield from ((f"values.{quantity}", value) for quantity, value in self.values.items())

    def describe(self, span: RegisterSpan) -> str:
        """Name a span as the manual would."""
        first, last = span.start + self.address_base, span.end - 1 + self.address_base
        return f"function {span.function:02}, " + (f"address {first}" if first == last else f"addresses {first}-{last}")

    @model_validator(mode="after")
    def _values_make_sense(self) -> Self:
        if not self.word_order and any(place.size > 1 for _, place in self.places()):
            raise ValueError('32-bit values need word_order = "high-first" or "low-first"; edgephm probe can check it')
        for name, value in self.values.items():
            if value.detection_limit and not QUANTITY[name].is_concentration:
                raise ValueError(f"values.{name}: only a concentration has a detection_limit")
            try:
                self.unit_of(name)
            except InputError as error:
                raise ValueError(f"values.{name}.unit: {error}") from None
        for index, flag in enumerate(self.flags):
            if unread := set(flag.applies_to) - self.values.keys():
                raise ValueError(f"flags.{index} applies to {min(unread)}, which is not in values")
        return self

    @model_validator(mode="after")
    def _addresses_make_sense(self) -> Self:
        blocks = {f"blocks.{index}": self.span(block) for index, block in enumerate(self.blocks)}
        spans = {key: self.span(place) for key, place in self.places()}
        for key, span in (spans | blocks).items():
            if span.start < 0 or span.end - 1 > LAST_ADDRESS:
                first, last = self.address_base, self.address_base + LAST_ADDRESS
                raise ValueError(f"{key}: with this address_base, addresses run from {first} to {last}")
        for key, span in spans.items():
            for other_key, other in spans.items():
                if key < other_key and span.overlaps(other) and not other_key.startswith("flags"):
                    raise ValueError(f"{key} and {other_key} share a register; a 32-bit value takes two")
            for block_key, block in blocks.items():
                if block.overlaps(span) and not block.holds(span):
                    raise ValueError(f"{block_key} cuts {key} in two")
        return self


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml") if path != TEMPLATE)


def load_profile(name_or_path: str | Path) -> Profile:
    if isinstance(name_or_path, Path) or is_profile_path(name_or_path):
        if "\0" in str(name_or_path):
            raise InputError("the path of a profile cannot hold a NUL character")
        return load(Profile, Path(name_or_path))
    if name_or_path in TEMPLATES:
        raise InputError(f"{name_or_path} is a template: fill in what `edgephm probe --template {name_or_path}` prints")
    if name_or_path not in (names := built_in_names()):
        hint = did_you_mean(name_or_path, names) or f"; give one of {', '.join(names)}, or the path of a .toml file"
        raise InputError(f"no built-in profile is called {name_or_path!r}{hint}")
    return load(Profile, BUILT_IN / f"{name_or_path}.toml")


def profile_for(settings: ModbusSettings) -> Profile:
    """Return a monitor's profile, with the configuration's keys in place of the profile's own."""
    overrides = settings.overrides()
    profile = load_profile(settings.profile)
    if wanted := settings.quantities:
        if unread := [quantity for quantity in wanted if quantity not in profile.values]:
            raise InputError(f"quantities lists {unread[0]}, which its profile does not read")
        overrides["values"] = {quantity: value for quantity, value in profile.values.items() if quantity in wanted}
        overrides["flags"] = [flag for flag in profile.flags if any(map(flag.guards, wanted))]
    return profile.model_copy(update=overrides)


def plan_requests(profile: Profile) -> list[RegisterSpan]:
    """Return the requests of one poll. Only a declared block spans a gap, since many devices refuse one."""
    needed = {profile.span(place) for _, place in profile.places()}
    requests = []
    for block in map(profile.span, profile.blocks):
        inside = {span for span in needed if block.holds(span)}
        needed -= inside
        if inside and block.size <= profile.max_registers:
            requests.append(block)
        else:
            requests += _merged(inside, profile.max_registers, widest_gap=block.size)
    return sorted(requests + _merged(needed, profile.max_registers, widest_gap=0))


def _merged(spans: Iterable[RegisterSpan], longest: int, widest_gap: int) -> list[RegisterSpan]:
    merged: list[RegisterSpan] = []
    for span in sorted(spans):
        last = merged[-1] if merged else None
        same_table = last and last.function == span.function
        if last and same_table and span.start - last.end <= widest_gap and span.end - last.start <= longest:
            merged[-1] = last._replace(size=span.end - last.start)
        else:
            merged.append(span)
    return merged
