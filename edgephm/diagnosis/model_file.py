"""The model file: one line of JSON that holds a format version, a checksum and the learned parameters."""

import hashlib
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct

from edgephm.diagnosis.features import FEATURE_COUNT
from edgephm.diagnosis.layers import BLOCK
from edgephm.errors import InputError
from edgephm.reading import FAULTS

# The meaning of each feature is part of the format.
FORMAT_VERSION: Final = 1
MAX_BYTES: Final = 1_000_000
_MAX_UNITS: Final = 600
_CHECKSUM_DIGITS: Final = 12

# Within these bounds no sum in the networks can overflow.
_Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Positive = Annotated[float, Meta(ge=1e-6, le=1e7)]
_PerFeature = Meta(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)
_PerFault = Meta(min_length=len(FAULTS), max_length=len(FAULTS))
_SomeUnits = Meta(min_length=1, max_length=_MAX_UNITS)


class Centre(Struct, frozen=True, forbid_unknown_fields=True):
    position: Annotated[list[_Number], _PerFeature]
    weights: Annotated[list[_Positive], _PerFault]


class HiddenUnit(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: Annotated[list[_Number], _PerFeature]
    bias: _Number
    outputs: Annotated[list[_Number], _PerFault]


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    sigma: Annotated[list[_Positive], _PerFeature]
    centres: Annotated[list[Centre], _SomeUnits]
    hidden_units: Annotated[list[HiddenUnit], _SomeUnits]
    output_bias: Annotated[list[_Number], _PerFault]
    familiar_distance: _Positive  # in sigmas from the nearest centre
    familiar_total: _Positive  # ppm of the key gases together

    def __post_init__(self) -> None:
        if len(self.hidden_units) % BLOCK:
            raise ValueError(f"the number of hidden units is no multiple of {BLOCK}")


class _Header(Struct):
    """All that every version of the format has in common."""

    format: Literal["edgephm-model"]
    version: Annotated[int, Meta(ge=1)]


class _File(_Header):
    checksum: str
    parameters: Parameters


def checksum(parameters: Parameters) -> str:
    """Identify a model by its numbers, however its file is laid out."""
    return hashlib.sha256(msgspec.msgpack.encode(parameters)).hexdigest()[:_CHECKSUM_DIGITS]


def encode(parameters: Parameters) -> bytes:
    return msgspec.json.encode(_File("edgephm-model", FORMAT_VERSION, checksum(parameters), parameters)) + b"\n"


def read(path: Path) -> Parameters:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"the model {path} {error}") from None


def decode(content: bytes) -> Parameters:
    if len(content) > MAX_BYTES:
        raise _damaged(f"over {MAX_BYTES:,} bytes")
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version > FORMAT_VERSION:
            raise InputError(
                f"has format {version}, and this edgephm reads up to {FORMAT_VERSION}: "
                "upgrade edgephm, or train the model again with this version"
            )
        file = msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(str(error)) from None
    if file.checksum != checksum(file.parameters):
        raise _damaged("its checksum does not match")
    return file.parameters


def _damaged(cause: str) -> InputError:
    return InputError(f"is damaged or is no model file ({cause}): copy it again, or make one with `edgephm train`")
