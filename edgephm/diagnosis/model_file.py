"""The model file: one line of JSON that holds a format version, a checksum and the learned parameters."""

import hashlib
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Struct

from edgephm.diagnosis.features import N_FEATURES
from edgephm.diagnosis.layers import BLOCK, CENTRES
from edgephm.diagnosis.questions import N_QUESTIONS
from edgephm.errors import InputError
from edgephm.reading import FAULTS, N_KEY_GASES

# How the numbers are used, in `networks` and `questions` or in `format_1` and `features`, is part of the format.
FORMAT_VERSION: Final = 2
MAX_BYTES: Final = 1_000_000
_MAX_UNITS: Final = 600
_CHECKSUM_DIGITS: Final = 12

# Within these bounds no sum in the networks can overflow.
_Number = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Positive = Annotated[float, Meta(ge=1e-6, le=1e7)]
_PerFeature = Meta(min_length=N_FEATURES, max_length=N_FEATURES)
_PerFault = Meta(min_length=len(FAULTS), max_length=len(FAULTS))
_SomeUnits = Meta(min_length=1, max_length=_MAX_UNITS)
_PerGas = Meta(min_length=N_KEY_GASES, max_length=N_KEY_GASES)
_PerSide = Meta(min_length=CENTRES, max_length=CENTRES)


class Centre(Struct, frozen=True, forbid_unknown_fields=True):
    position: Annotated[list[_Number], _PerGas]  # logarithms of ppm
    log_weight: _Number


class HiddenUnit(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: Annotated[list[_Number], _PerGas]
    bias: _Number
    output: _Number


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    """The PNN's centres for each side, and the BPNN's hidden units and output bias."""

    yes: Annotated[list[Centre], _PerSide]
    no: Annotated[list[Centre], _PerSide]
    units: Annotated[list[HiddenUnit], Meta(min_length=BLOCK, max_length=BLOCK)]
    bias: _Number


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    sigma: Annotated[list[_Positive], _PerGas]
    questions: Annotated[list[Question], Meta(min_length=N_QUESTIONS, max_length=N_QUESTIONS)]
    familiar_mixes: Annotated[list[Annotated[list[_Number], _PerGas]], _SomeUnits]  # square roots of the shares
    familiar_distance: _Positive  # from the nearest of those
    familiar_total: _Positive  # ppm of the key gases together


class Centre1(Struct, frozen=True, forbid_unknown_fields=True):
    position: Annotated[list[_Number], _PerFeature]
    weights: Annotated[list[_Positive], _PerFault]


class HiddenUnit1(Struct, frozen=True, forbid_unknown_fields=True):
    inputs: Annotated[list[_Number], _PerFeature]
    bias: _Number
    outputs: Annotated[list[_Number], _PerFault]


class Parameters1(Struct, frozen=True, forbid_unknown_fields=True):
    sigma: Annotated[list[_Positive], _PerFeature]
    centres: Annotated[list[Centre1], _SomeUnits]
    hidden_units: Annotated[list[HiddenUnit1], _SomeUnits]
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


class _File1(_Header):
    checksum: str
    parameters: Parameters1


AnyParameters = Parameters | Parameters1


def checksum(parameters: AnyParameters) -> str:
    """Identify a model by its numbers, however its file is laid out."""
    return hashlib.sha256(msgspec.msgpack.encode(parameters)).hexdigest()[:_CHECKSUM_DIGITS]


def encode(parameters: AnyParameters) -> bytes:
    if isinstance(parameters, Parameters1):
        return msgspec.json.encode(_File1("edgephm-model", 1, checksum(parameters), parameters)) + b"\n"
    return msgspec.json.encode(_File("edgephm-model", FORMAT_VERSION, checksum(parameters), parameters)) + b"\n"


def read(path: Path) -> AnyParameters:
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"the model {path} {error}") from None


def decode(content: bytes) -> AnyParameters:
    if len(content) > MAX_BYTES:
        raise _damaged(f"over {MAX_BYTES:,} bytes")
    try:
        version = msgspec.json.decode(content, type=_Header).version
        if version > FORMAT_VERSION:
            raise InputError(
                f"has format {version}, and this edgephm reads up to {FORMAT_VERSION}: "
                "upgrade edgephm, or train the model again with this version"
            )
        file: _File | _File1 = msgspec.json.decode(content, type=_File1 if version == 1 else _File)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(str(error)) from None
    if file.checksum != checksum(file.parameters):
        raise _damaged("its checksum does not match")
    return file.parameters


def _damaged(cause: str) -> InputError:
    return InputError(f"is damaged or is no model file ({cause}): copy it again, or make one with `edgephm train`")
