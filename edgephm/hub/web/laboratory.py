"""Uploading a laboratory's file, with a preview before anything changes, and describing a transformer of the hub."""

import logging
import re
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

import pydantic
from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from edgephm.config.asset import Asset, Fluid
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.hub.project import current
from edgephm.hub.web.guard import MEGABYTE, too_large
from edgephm.hub.web.models import Upload
from edgephm.hub.web.people import posted
from edgephm.hub.web.rendering import link, page, person
from edgephm.hub.web.transformer import find
from edgephm.reading import QUANTITIES

if TYPE_CHECKING:
    from edgephm.hub.laboratory.importing import FileTransformer, ImportPlan

_MOST_WAITING: Final = 5  # uploads of one person
_MOST_LISTED: Final = 100  # transformers of a file; each has a field, and the address has them all
_LONGEST_NAME: Final = 60  # characters: a file system counts their bytes
_FLAG: Final = re.compile(r"--([a-z]+(?:-[a-z]+)*)")
_MATCH, _ANSWER = "match:", "answer:"

log = logging.getLogger(__name__)


class _FileForm(forms.Form):
    file = forms.FileField(label="A laboratory’s file", max_length=255)

    def clean_file(self) -> "UploadedFile[bytes]":
        file: UploadedFile[bytes] = self.cleaned_data["file"]
        if (file.size or 0) > current().web.max_upload_mb * MEGABYTE:
            raise forms.ValidationError(too_large())
        return file


def _choice(label: str, *choices: tuple[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices=[("", "Tell from the file"), *choices])


def _text(label: str, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, required=False, max_length=200, help_text=help_text)


class _Pairs(forms.CharField):
    """One KEY=VALUE on each line."""

    widget = forms.Textarea({"rows": 2})

    def clean(self, value: Any) -> dict[str, str]:
        lines = [line.partition("=") for line in super().clean(value).splitlines() if line.strip()]
        if not all(equals for _, equals, _ in lines):
            raise forms.ValidationError("Each line needs an equals sign.")
        return {key.strip().lower(): given.strip() for key, _, given in lines}


class _ReadingForm(forms.Form):
    """Each field has the name of the command line's flag, which is how the reader's messages ask for it."""

    date_order = _choice("Date order", ("dmy", "Day, month, year"), ("mdy", "Month, day, year"), ("ymd", "Year first"))
    decimal = _choice("Decimal mark", ("point", "Point: 1,234.5"), ("comma", "Comma: 1.234,5"))
    origin = _choice("Measured by", ("lab", "A laboratory"), ("monitor", "A monitor"))
    transformer = _text("Transformer", "Names a file’s only one, or picks one of several.")
    sheet = _text("Sheet", "Read only this one.")
    columns_with = _text("Headers with", "Take gases only from headers that hold this text.")
    column = _Pairs(label="Columns", required=False, max_length=2000, help_text="One to a line, as in h2=Gas 1")
    units = _Pairs(label="Units", required=False, max_length=500, help_text="One to a line, as in furfural=ppb")
    rated_load = forms.FloatField(label="Rated load", required=False, min_value=1e-6, help_text="In its column’s unit.")
    timezone = _text("Time zone", "Of times that state none, if not the hub’s.")
    encoding = _text("Encoding", "Such as cp1252 or gbk.")
    swap_dates = forms.BooleanField(label="Swap days and months", required=False)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self._query = query
        self.questions: dict[str, tuple[Sequence[str], str | None]] = {}  # each with its answers, and the one given
        self.asked: set[str] = set()  # the fields that the reader has mentioned
        self.chosen = {key.removeprefix(_MATCH): str(to) for key, to in query.items() if to and key.startswith(_MATCH)}

    def clean_timezone(self) -> ZoneInfo | None:
        try:
            return ZoneInfo(name) if (name := self.cleaned_data["timezone"]) else None
        except (KeyError, ValueError, OSError):
            raise forms.ValidationError("Should be a time zone such as UTC or Europe/Madrid.") from None

    def clean_units(self) -> dict[str, str]:
        from edgephm.sources.units import declared_unit

        units: dict[str, str] = self.cleaned_data["units"]
        for quantity, unit in units.items():
            if quantity not in QUANTITIES:
                raise forms.ValidationError(f"There is no quantity {quantity}.")
            try:
                declared_unit(unit, quantity)
            except InputError as error:
                raise forms.ValidationError(str(error)) from None
        return units

    def options(self) -> FileOptions:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        renamed = {
            "columns": given.pop("column", {}),
            "zone": given.pop("timezone", None),
            "decimal": {"point": ".", "comma": ","}.get(given.pop("decimal", "")),
        }
        return FileOptions(**given, **renamed, ask=self._answer)

    def _answer(self, question: str, answers: Sequence[str]) -> str | None:
        given = self._query.get(_ANSWER + question)
        self.questions[question] = answers, given if given in answers else None
        return self.questions[question][1]

    def reworded(self, message: str, path: Path) -> str:
        """Speak of the file by its name, and of fields in place of flags."""

        def field(flag: re.Match[str]) -> str:
            if (name := flag[1].replace("-", "_")) not in self.fields:
                return flag[0]
            self.asked.add(name)
            return f"“{self.fields[name].label}”"

        return _FLAG.sub(field, message.replace(f"{path.parent}/", ""))


def upload(request: HttpRequest) -> HttpResponse:
    form = _FileForm(request.POST, request.FILES) if request.method == "POST" else _FileForm()
    if not form.is_valid():
        return page(request, "upload.html", title="Upload samples", form=form, limit=current().web.max_upload_mb)
    file, waiting = form.cleaned_data["file"], Upload.objects.filter(owner=person(request)).order_by("-created")
    Upload.objects.filter(pk__in=list(waiting.values_list("pk", flat=True)[_MOST_WAITING - 1 :])).delete()
    name, content = file.name[-_LONGEST_NAME:], zlib.compress(file.read(), level=1)
    kept = Upload.objects.create(owner=person(request), name=name, content=content)
    connection.close()  # or it would keep a buffer of that size
    return redirect("preview", kept.pk)


@contextmanager
def _as_file(kept: Upload) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="edgephm-upload-") as folder:
        path = Path(folder, kept.name)
        path.write_bytes(zlib.decompress(kept.content))
        connection.close()  # as after storing it
        yield path


def preview(request: HttpRequest, key: UUID) -> HttpResponse:
    """How the file is read is all in the address, so the import does exactly what the page showed."""
    from edgephm.hub.laboratory import importing  # which brings in the kernels

    if not (kept := Upload.objects.filter(pk=key, owner=person(request)).first()):
        messages.info(request, "That file has been imported already, or waited over a day and must be uploaded again.")
        return redirect("fleet")
    form, plan, failure = _ReadingForm(request.GET), None, None
    with _as_file(kept) as path:
        try:
            if form.is_valid() and request.method == "POST":
                by, skips = person(request).username, "skip_problems" in request.POST
                done = importing.commit(path, form.options(), by, time.time(), form.chosen, skips)
                log.info("%s imported %d readings from %s", by, done.new, kept.name, extra={"always": True})
                kept.delete()
                messages.success(request, _outcome(kept.name, done.found))
                return redirect("fleet")
            if form.is_valid():
                plan = importing.plan(path, form.options(), time.time(), form.chosen)
        except InputError as error:
            failure = form.reworded(str(error), path)
        context = _understood(plan, form, path) if plan else {}
    return page(request, "preview.html", title=kept.name, form=form, plan=plan, failure=failure, **context)


def _understood(plan: "ImportPlan", form: _ReadingForm, path: Path) -> dict[str, Any]:
    """What needs a look comes first: problems, then guessed matches, then new names."""
    order = ("chosen", "spelling", "serial", "site", "new", "name")
    listed = sorted(plan.found, key=lambda each: (not each.problem, order.index(each.how)))[:_MOST_LISTED]
    return {
        "listed": listed,
        "caveats": [form.reworded(caveat, path) for caveat in plan.caveats],
        "remarks": [form.reworded(remark, path).removeprefix(f"{path.name}: ") for remark in plan.remarks],
    }


def _outcome(name: str, found: Sequence["FileTransformer"]) -> str:
    stored, sent = ([each.new for each in found if each.new and each.has_gateway == kind] for kind in (False, True))
    left_out = sum(bool(each.problem) for each in found)
    sentences = [
        stored
        and f"Imported {_counted(sum(stored), 'reading')} of {_counted(len(stored), 'transformer')} from {name}.",
        sent and f"Sent {_counted(sum(sent), 'sample')} to gateways; each transformer’s page says when they are taken.",
        not (stored or sent) and f"{name} has no new reading.",
        left_out and f"Left out {_counted(left_out, 'transformer')}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class _DescriptionForm(forms.Form):
    """`Asset` has the rules, as for a gateway's configuration."""

    description = _text("Description")
    site = _text("Site")
    serial = _text("Serial number", "A laboratory’s file may name it by this.")
    kv = forms.FloatField(label="Highest voltage, kV", required=False)
    mva = forms.FloatField(label="Rating, MVA", required=False)
    built = forms.IntegerField(label="Year built", required=False)
    criticality = forms.TypedChoiceField(
        coerce=int, choices=[(1, "1: matters least"), (2, "2"), (3, "3: usual"), (4, "4"), (5, "5: matters most")]
    )
    fluid = forms.ChoiceField(choices=[(fluid, fluid.replace("-", " ").capitalize()) for fluid in get_args(Fluid)])
    sealed = forms.NullBooleanField(
        label="Breathing",
        required=False,
        widget=forms.Select(choices=[(None, "Not known"), (True, "Sealed"), (False, "Free")]),
    )
    tap_changer_shares_oil = forms.BooleanField(label="The tap changer shares its oil", required=False)

    def asset(self, before: Asset) -> Asset | None:
        given = {name: None if value == "" else value for name, value in self.cleaned_data.items()}
        try:
            return Asset.model_validate(before.model_dump(exclude_defaults=True) | given)
        except pydantic.ValidationError as error:
            for each in error.errors():
                name = str(next(iter(each["loc"]), ""))
                self.add_error(name if name in self.fields else None, each["msg"].removeprefix("Value error, "))
        return None


def describe(request: HttpRequest, gateway: str, name: str) -> HttpResponse:
    from edgephm.hub.laboratory import transformers

    summary = find(gateway, name)
    if gateway != current().gateway:
        raise Http404(f"{name} is described in the configuration of its gateway, {gateway}.")
    try:
        before = transformers.asset_of(name)
    except InputError as error:
        raise Http404(f"{error}.") from None
    form = _DescriptionForm(posted(request), initial=before.model_dump())
    if form.is_valid() and (asset := form.asset(before)):
        transformers.describe(name, asset, person(request).username, time.time())
        return redirect(link(summary))
    return page(request, "describe.html", title=f"Describe {name}", summary=summary, form=form)
