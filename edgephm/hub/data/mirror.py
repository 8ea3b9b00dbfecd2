"""Keeps a copy of a gateway's journal, a page at a time.

A page and the cursor after it are stored together, and only by whoever finds the cursor where the page begins. So any
process may be killed at any moment, and any two may take the same page.
"""

import logging
from typing import Final

import msgspec
from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from edgephm.errors import InputError
from edgephm.fleet.messages import decode, is_name
from edgephm.hub import models
from edgephm.hub.data import histories, readings, sql
from edgephm.records.journal import Cursor, Line, Page, Report
from edgephm.times import DAY

MOST_HISTORIES: Final = 5000  # of one gateway, which watches at most 500 at a time
_ROUNDING: Final = 1e-6  # of the time in a live message

log = logging.getLogger(__name__)


def cursor_of(gateway: models.Gateway) -> Cursor:
    return Cursor(gateway.run, gateway.place)


@transaction.atomic
def take_page(name: str, page: Page) -> bool:
    """Return whether it followed on from the cursor. Raises InputError if it is unusable, and changes nothing."""
    gateway = models.Gateway.objects.select_for_update().filter(name=name, is_hub=False).first()
    if not gateway or cursor_of(gateway) != page.after:
        return False
    if connection.vendor == "postgresql":  # a page that a crash loses is asked for again, so none waits for the disk
        sql.fetch("SELECT set_config('synchronous_commit', 'off', true)")
    if page.anew:
        _begin_again(gateway)
    if page.report:
        _enrol(gateway, page.report)
        gateway.report, gateway.digest = msgspec.json.encode(page.report).decode(), page.digest
    if not (gateway.generation and gateway.report):
        raise InputError("it did not say which transformers it has")
    _add(gateway, decode(bytes(page.lines), list[Line], largest=len(page.lines), has_times=False))
    gateway.run, gateway.place, gateway.behind, gateway.journal_trouble = page.to.run, page.to.place, page.behind, ""
    if not (page.behind or gateway.is_settled):
        _settle(gateway)
    gateway.save()
    return True


def _begin_again(gateway: models.Gateway) -> None:
    """Another store may number its transformers otherwise, so histories go by their names until it has said."""
    if gateway.generation:
        log.warning("%s has a restored or a new store, whose journal is read from the start", gateway.name)
        gateway.is_settled = False
    gateway.generation, gateway.report = gateway.generation + 1, ""
    models.History.objects.filter(gateway=gateway).update(number=None)


def _enrol(gateway: models.Gateway, report: Report) -> None:
    names = set(report.transformers.values())
    if len(names) < len(report.transformers) or not all(is_name(name, longest=100) for name in names):
        raise InputError("its transformers' names are not usable")
    stored = list(models.History.objects.filter(gateway=gateway))
    numbered = {each.number: each for each in stored if each.number is not None}
    unnumbered = {each.name: each for each in stored if each.number is None}
    new = [name for number, name in report.transformers.items() if not (number in numbered or name in unnumbered)]
    _require_room(len(stored) + len(new))
    for number, name in report.transformers.items():
        own, namesake = numbered.pop(number, None), unnumbered.get(name)
        if own and namesake:
            histories.join(namesake.id, own.id)
        history = own or namesake or models.History(gateway=gateway)
        if (history.number, history.name) != (number, name):
            history.number, history.name = number, name
            history.save()
    for number, history in numbered.items():  # a later page will tell which has absorbed it
        if history.name in names:
            history.name = _nameless(gateway, number)
            history.save()


def _nameless(gateway: models.Gateway, number: int) -> str:
    return f"#{gateway.generation}.{number}"


def _require_room(count: int) -> None:
    if count > MOST_HISTORIES:
        raise InputError(f"it has had over {MOST_HISTORIES:,} transformers")


def _add(gateway: models.Gateway, lines: list[Line]) -> None:
    own = models.History.objects.filter(gateway=gateway)
    ids, additions = dict(own.values_list("number", "id")), histories.Additions()
    for line in lines:
        if line.owner not in ids:  # the gateway is in the middle of a merge
            _require_room(own.count() + 1)
            ids[line.owner] = own.create(gateway=gateway, number=line.owner, name=_nameless(gateway, line.owner)).id
        action = additions.add_line(line, ids[line.owner], gateway.generation)
        if action and action.merged is not None and action.merged != line.owner and action.merged in ids:
            additions.write()
            if action.merged in msgspec.json.decode(gateway.report, type=Report).transformers:
                # The number has since gone to another transformer, whose records are all still to come.
                histories.join(ids[action.merged], ids[line.owner], gateway.generation)
            else:
                histories.join(ids.pop(action.merged), ids[line.owner])
    additions.write()


def _settle(gateway: models.Gateway) -> None:
    """The whole journal has come. Drop rough copies of its entries, and count what else the hub has. That is kept."""
    own = {"history_id__in": models.History.objects.filter(gateway=gateway).values("id")}
    confirmed = {"history_id": OuterRef("history_id"), "generation": gateway.generation}
    about_then = (OuterRef("time") - _ROUNDING, OuterRef("time") + _ROUNDING)
    live = models.Reading.objects.filter(**own, generation=0)
    copies = live.filter(Exists(models.Reading.objects.filter(**confirmed, time__range=about_then)))
    readings.mark_changed({(history, int(time // DAY)) for history, time in copies.values_list("history_id", "time")})
    copies.delete()

    earlier = {**own, "generation__lt": gateway.generation}
    renumbered = models.Action.objects.filter(**confirmed, time=OuterRef("time"), action=OuterRef("action"))
    models.Action.objects.filter(Exists(renumbered), **earlier).delete()
    counts = {
        "readings": models.Reading.objects.filter(**earlier, voided=False).count(),
        "events": models.Event.objects.filter(**earlier).count(),
        "actions": models.Action.objects.filter(**earlier).count(),
    }
    gateway.kept, gateway.is_settled = {sort: count for sort, count in counts.items() if count}, True
    if gateway.kept:
        log.warning("%s: %s", gateway.name, kept_in_words(gateway.kept))


def kept_in_words(kept: dict[str, int]) -> str:
    counts = (f"{kept[sort]:,} {sort[:-1] if kept[sort] == 1 else sort}" for sort in sorted(kept, reverse=True))
    return f"The hub keeps what this gateway's store no longer has: {', '.join(counts)}."
