"""What an operator can ask of a transformer. Each form becomes commands, which its gateway carries out or refuses."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any, ClassVar, Final

from django import forms

from edgephm.errors import InputError
from edgephm.health.alarms import LONGEST_HIDING
from edgephm.hub.data.commands import spell_values
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.project import current
from edgephm.outputs.web.formats import label
from edgephm.reading import GASES, OIL_TESTS, QUANTITY
from edgephm.records.event import KINDS, LONGEST_NOTE, Alarm
from edgephm.records.logbook import known_values, values_in_words
from edgephm.records.summary import Summary
from edgephm.sources.files.typed import typed_values
from edgephm.times import DAY, HOUR, as_datetime

_Fields = dict[str, Any]

_SAMPLED: Final = (*GASES, "water", "oil_temp", *OIL_TESTS)
_LENGTHS: Final = {"8 hours": 8 * HOUR, "A day": DAY, "A week": 7 * DAY, "30 days": 30 * DAY, "90 days": LONGEST_HIDING}
_CLOCKS_DIFFER: Final = 600  # the longest shelf must not be too long for a gateway whose clock is a little behind
_MOST_LISTED: Final = 30


def _note(required: bool = False) -> forms.CharField:
    return forms.CharField(required=required, max_length=LONGEST_NOTE, widget=forms.Textarea({"rows": 3}))


def _reason() -> forms.CharField:
    return forms.CharField(max_length=200, help_text="So that the next shift knows why.")


def _length() -> forms.TypedChoiceField:
    choices = [(int(seconds), words) for words, seconds in _LENGTHS.items()]
    return forms.TypedChoiceField(label="For", choices=choices, coerce=int, initial=int(DAY))


class _Moment(forms.DateTimeField):
    """In the hub's zone, which its label names: the browser's may differ."""

    widget = forms.DateTimeInput({"type": "datetime-local"})

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        return moment and moment.replace(tzinfo=current().zone)


def _title(alarm: Alarm) -> str:
    return KINDS[alarm.alarm].title if alarm.alarm in KINDS else alarm.alarm


class ActionForm(forms.Form):
    action: ClassVar[str]
    title: ClassVar[str]
    explanation: ClassVar[str] = ""
    may_hide_an_alarm: ClassVar[bool] = False

    def __init__(self, summary: Summary, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data)
        self.summary = summary
        self.prepare()
        if self.may_hide_an_alarm and summary.severity == "critical":
            words = "I insist, although this could hide a critical alarm whose gas is still rising"
            self.fields["insist"] = forms.BooleanField(required=False, label=words)
        for field in self.fields.values():
            if isinstance(field, _Moment | forms.TimeField):
                field.label = f"{field.label} ({current().zone})"

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return True

    def prepare(self) -> None:
        """Fit the fields to the transformer."""

    def commands(self) -> Iterator[_Fields]:
        fields = {name: value for name, value in self.cleaned_data.items() if value}
        if length := fields.pop("length", None):
            fields["until"] = self.summary.time + timedelta(seconds=min(length, LONGEST_HIDING - _CLOCKS_DIFFER))
        yield fields


class AcknowledgeForm(ActionForm):
    """It answers the events that the page showed, so one that came since is left calling."""

    action, title = "ack", "Acknowledge"
    seen = forms.CharField(widget=forms.HiddenInput, max_length=4000, error_messages={"required": "No alarm waits."})
    note = _note()

    @staticmethod
    def waiting(summary: Summary) -> list[Alarm]:
        return [each for each in summary.alarms if each.state in ("unacknowledged", "returned") and each.event_id]

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return bool(cls.waiting(summary))

    def prepare(self) -> None:
        self.initial["seen"] = " ".join(f"{alarm.alarm}={alarm.event_id}" for alarm in self.waiting(self.summary))

    def commands(self) -> Iterator[_Fields]:
        for index, seen in enumerate(self.cleaned_data["seen"].split()[: len(KINDS)]):
            kind, _, event = seen.partition("=")
            yield {"alarm": kind, "event": event, "note": (not index and self.cleaned_data["note"]) or None}


class NoteForm(ActionForm):
    action, title = "note", "Write a note"
    explanation = "It goes in the logbook, in your name, and changes no alarm."
    note = _note(required=True)


class SampleForm(ActionForm):
    action, title = "sample", "Enter a sample"
    explanation = "Write results as the laboratory did: 12.5, <0.5, ND or 340 ppb. Leave out what was not measured."
    day = forms.DateField(label="Taken on", widget=forms.DateInput({"type": "date"}))
    hour = forms.TimeField(label="At", required=False, widget=forms.TimeInput({"type": "time"}))
    note = _note()

    def prepare(self) -> None:
        for name in _SAMPLED:
            widget = forms.TextInput({"autocomplete": "off", "autocapitalize": "none"})
            words = f"{label(name)}, {QUANTITY[name].unit}"
            self.fields[name] = forms.CharField(label=words, required=False, max_length=40, widget=widget)

    def clean_day(self) -> date:
        day: date = self.cleaned_data["day"]
        if not date(1950, 1, 1) <= day <= self.summary.time.astimezone(current().zone).date():
            raise forms.ValidationError("A sample cannot have been taken then.")
        return day

    def clean(self) -> None:
        given = {name: text for name in _SAMPLED if (text := self.cleaned_data.get(name))}
        try:
            if not typed_values(given, prefix=""):
                raise InputError("give at least one result")
        except InputError as error:
            raise forms.ValidationError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None
        self.cleaned_data["values"] = given

    def commands(self) -> Iterator[_Fields]:
        given = self.cleaned_data
        at = datetime.combine(given["day"], given["hour"] or time(), current().zone)
        yield {"at": at, "values": given["values"], "note": given["note"] or None}


class ShelveForm(ActionForm):
    action, title, may_hide_an_alarm = "shelve", "Shelve", True
    explanation = (
        "A shelved alarm notifies nobody until the time is up, unless it gets worse. It still counts in the ranking."
    )
    alarm = forms.ChoiceField()
    length = _length()
    reason = _reason()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return any(alarm.state != "out_of_service" for alarm in summary.alarms)

    def prepare(self) -> None:
        self.fields["alarm"] = forms.ChoiceField(choices=[(each.alarm, _title(each)) for each in self.summary.alarms])


class UnshelveForm(ActionForm):
    action, title = "unshelve", "Unshelve"
    explanation = "Every shelved alarm of this transformer comes back into use."
    note = _note()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return any(alarm.state == "shelved" for alarm in summary.alarms)


class RebaselineForm(ActionForm):
    action, title, may_hide_an_alarm = "rebaseline", "Rebaseline", True
    explanation = "After work that changed the gas levels, so that the change is not taken for a fault or for its end."
    reason = forms.ChoiceField(
        label="What was done",
        choices=[
            ("degassed", "The oil was degassed or changed"),
            ("replaced", "The monitor was replaced"),
            ("calibrated", "The monitor was calibrated"),
            ("cooling", "The cooling has changed for good"),
        ],
    )
    at = _Moment(label="When", required=False, help_text="Leave it empty if the work has only just ended.")
    note = _note()


class UndoRebaselineForm(ActionForm):
    action, title = "undo-rebaseline", "Undo the last rebaseline"
    explanation = "The history is assessed again without it."
    note = _note()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return False  # it is reached from the page of a rebaseline


class _ReadingChoiceForm(ActionForm):
    """Of one reading, by its time and values: two samples may share a date."""

    def offer(self, title: str, options: Mapping[str, _Fields], required: bool) -> None:
        self._options = {f"{fields['at'].timestamp()} {words}": fields for words, fields in options.items()}
        choices = list(zip(self._options, options, strict=True))
        field = forms.ChoiceField(label=title, choices=choices, widget=forms.RadioSelect, required=required)
        self.fields = {"which": field, **self.fields} if options or required else self.fields

    def commands(self) -> Iterator[_Fields]:
        (fields,) = super().commands()
        yield self._options.get(fields.pop("which", ""), {"origin": "monitor", "every": True}) | fields


def _dated(moment: datetime) -> str:
    local = moment.astimezone(current().zone)
    return f"{local.day} {local:%b %Y}" + (f", {local:%H:%M}" if local.time() != time() else "")


class VoidForm(_ReadingChoiceForm):
    action, title, may_hide_an_alarm = "void", "Void a reading", True
    explanation = "A wrong result is set aside, and the alarms are assessed without it. It can be restored."
    at = _Moment(label="Or the monitor’s readings from", required=False)
    until = _Moment(label="To", required=False)
    reason = _reason()

    def prepare(self) -> None:
        options = {}
        for sample in reversed(HistoryQueries(self.summary.gateway).samples(self.summary.transformer)[-_MOST_LISTED:]):
            at, values = as_datetime(sample.time), known_values(sample)
            options[f"{_dated(at)}: {values_in_words(values)}"] = {
                "at": at,
                "origin": "lab",
                "values": spell_values(values),
            }
        has_monitor = any(value.origin == "monitor" for value in self.summary.values.values())
        if not has_monitor:
            del self.fields["at"], self.fields["until"]
        elif not options:
            self.fields["at"].label = "The monitor’s readings from"
        self.offer("The sample", options, required=not has_monitor)

    def clean(self) -> None:
        given = self.cleaned_data
        period = [given.get("at"), given.get("until")]
        if not self.errors and (any(period) if given.get("which") else not all(period)):
            raise forms.ValidationError("Choose a sample, or give both ends of a period.")
        if given.get("until"):
            given["until"] += timedelta(seconds=59.999)  # people see times to the minute


class UndoVoidForm(_ReadingChoiceForm):
    action, title = "undo-void", "Restore a voided reading"
    note = _note()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return False  # it is reached from the page of a void

    def prepare(self) -> None:
        standing: dict[str, _Fields] = {}
        for each in HistoryQueries(self.summary.gateway).actions(self.summary.transformer):
            if each.action not in ("void", "undo-void") or not each.at:
                continue
            if each.until:
                words = f"{_dated(each.at)} to {_dated(each.until)}: {each.count} readings"
                fields: _Fields = {"until": each.until, "every": True}
            else:
                words = f"{_dated(each.at)}: {values_in_words(each.values or {})}"
                fields = {"values": spell_values(each.values or {})}
            standing.pop(words, None)
            if each.action == "void":
                standing[words] = {"at": each.at, **fields}
        self.offer("What was voided", dict(list(reversed(standing.items()))[:_MOST_LISTED]), required=True)


class OutOfServiceForm(ActionForm):
    action, title, may_hide_an_alarm = "service", "Take out of service", True
    explanation = "For an outage or work on the monitor. Its alarms notify nobody, and it is ranked as unknown."
    length = _length()
    reason = _reason()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return not ReturnToServiceForm.applies(summary)


class ReturnToServiceForm(ActionForm):
    action, title = "return", "Return to service"
    note = _note()

    @classmethod
    def applies(cls, summary: Summary) -> bool:
        return any(alarm.state == "out_of_service" for alarm in summary.alarms)


FORMS: Final[dict[str, type[ActionForm]]] = {
    form.action: form
    for form in (
        AcknowledgeForm,
        NoteForm,
        SampleForm,
        ShelveForm,
        UnshelveForm,
        RebaselineForm,
        UndoRebaselineForm,
        VoidForm,
        UndoVoidForm,
        OutOfServiceForm,
        ReturnToServiceForm,
    )
}


def offered(summary: Summary) -> dict[str, ActionForm | type[ActionForm]]:
    """What a transformer's page offers. It has the form for an acknowledgement itself, and links to the others."""
    found = {action: form for action, form in FORMS.items() if form.applies(summary)}
    return {action: AcknowledgeForm(summary) if form is AcknowledgeForm else form for action, form in found.items()}
