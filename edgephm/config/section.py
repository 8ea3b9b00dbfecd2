"""The base of every table in a TOML file that users write, and errors that name the key and the fix."""

from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, TypeVar, get_args, get_origin
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from edgephm.config.location import read_toml
from edgephm.errors import InputError, did_you_mean
from edgephm.times import YEAR, parse_duration

_Model = TypeVar("_Model", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return folder / path


def _seconds(value: object) -> object:
    if not isinstance(value, str) or not value.rstrip()[-1:].isalpha():
        return value
    try:
        return parse_duration(value)
    except InputError as error:
        raise ValueError(str(error)) from None


def _zone(name: object) -> object:
    try:
        return ZoneInfo(name) if isinstance(name, str) else name
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone such as UTC or Europe/Madrid") from None


# A relative path starts at the folder of the file that names it, wherever the command is run.
FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
# Seconds, or a number with a unit: "30m", "8h", "7d".
Duration = Annotated[float, BeforeValidator(_seconds), Field(ge=0, le=100 * YEAR)]
Zone = Annotated[ZoneInfo | None, BeforeValidator(_zone)]


def one_of(known: Collection[str]) -> AfterValidator:
    """For a name that must be among those known. A mistyped one gets a suggestion."""

    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"is not one of {', '.join(known)}{did_you_mean(name, known)}")
        return name

    return AfterValidator(check)


def require_extra(table: str, extra: str, library: str) -> None:
    if not find_spec(library):
        raise InputError(
            f"{table} needs the {extra} extra, which is not installed: build the bundle or run the installer with "
            f"--extra {extra}, or run pip install '.[{extra}]' in a checkout"
        )


def load(model: type[_Model], path: Path) -> _Model:
    return validated(model, read_toml(path), path)


def validated(model: type[_Model], content: object, path: Path) -> _Model:
    """Check the content of the file at `path`, reporting every mistake by its key."""
    try:
        return model.model_validate(content, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {_explain(model, item)}" for item in error.errors()[:20])) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}{did_you_mean(str(error['loc'][-1]), keys_at(model, error['loc'][:-1]))}"
    if error["type"] == "missing":
        return f"{key} is missing"
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{key}: {message}" if key else message


def keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """Return the keys allowed in the table at `location`, or none if users choose them."""
    steps = iter(location)
    for part in steps:
        if field := model.model_fields.get(str(part)):
            if not (inner := next(_models_in(field.annotation), None)):
                return []
            model = inner
            if get_origin(field.annotation) is dict and next(steps, None) is None:
                return []
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
