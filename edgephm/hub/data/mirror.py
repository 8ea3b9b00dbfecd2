"""Keeps a copy of a gateway's journal, by pages.

A page and the cursor after it are stored together, and only by whoever finds the cursor where the page begins. So any
process may be killed at any moment, and any two may take the same page.
"""

import logging
from collections.abc import Mapping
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
_MOVE_CURSOR: Final = "UPDATE hub_gateway SET run = %s, place = %s, behind = %s, journal_trouble = '' WHERE id = %s"
_ROUNDING: Final = 1e-6  # of the time in a live message

log = logging.getLogger(__name__)


def cursor_of(gateway: models.Gateway) -> Cursor:
    return Cursor(gateway.run, gateway.place)


@transaction.atomic
def take_pages(pages: Mapping[str, Page]) -> set[str]:
    """Take a page of each of some gateways, and return those whose page followed on from the cursor.

    Raises InputError, and changes nothing, if any is unusable.
    """
    locked = models.Gateway.objects.select_for_update().filter(name__in=pages, is_hub=False).order_by("id")
    gateways = [gateway for gateway in locked if cursor_of(gateway) == pages[gateway.name].after]
    if connection.vendor == "postgresql":  # a page that a crash loses is asked for again, so none waits for the disk
        sql.fetch("SELECT set_config('synchronous_commit', 'off', true)")
    for gateway in gateways:
        _take_report(gateway, pages[gateway.name])
    ids: dict[int, dict[int | None, int]] = {gateway.id: {} for gateway in gateways}
    numbered = models.History.objects.filter(gateway__in=gateways).values_list("gateway_id", "number", "id")
    for owner, number, history in numbered:
        ids[owner][number] = history
    additions = histories.Additions()
    for gateway in gateways:
        content = bytes(pages[gateway.name].lines)
        _add(gateway, decode(content, list[Line], largest=len(content), has_times=False), ids[gateway.id], additions)
    additions.write()
    for gateway in gateways:
        _move_cursor(gateway, pages[gateway.name])
    return {gateway.name for gateway in gateways}


def _take_report(gateway: models.Gateway, page: Page) -> None:
    if page.anew:
        _begin_again(gateway)
    if page.report:
        _enrol(gateway, page.report)
        gateway.report, gateway.digest = msgspec.json.encode(page.report).decode(), page.digest
        gateway.save()
    if not (gateway.generation and gateway.report):
        raise InputError("it did not say which transformers it has")


def _move_cursor(gateway: models.Gateway, page: Page) -> None:
    if not (page.behind or gateway.is_settled):
        _settle(gateway)
    sql.execute(_MOVE_CURSOR, page.to.run, page.to.place, page.behind, gateway.id)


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


def _add(
    gateway: models.Gateway, lines: list[Line], ids: dict[int | None, int], additions: histories.Additions
) -> None:
    """`ids` has its histories, by their numbers."""
    own = models.History.objects
    for line in lines:
        if line.owner not in ids:  # the gateway is in the middle of a merge
            _require_room(own.filter(gateway=gateway).count() + 1)
            ids[line.owner] = own.create(gateway=gateway, number=line.owner, name=_nameless(gateway, line.owner)).id
        action = additions.add_line(line, ids[line.owner], gateway.generation)
        if action and action.merged is not None and action.merged != line.owner and action.merged in ids:
            additions.write()
            if action.merged in msgspec.json.decode(gateway.report, type=Report).transformers:
                # The number has since gone to another transformer, whose records are all still to come.
                histories.join(ids[action.merged], ids[line.owner], gateway.generation)
            else:
                histories.join(ids.pop(action.merged), ids[line.owner])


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
    gateway.save(update_fields=["kept", "is_settled"])
    if gateway.kept:
        log.warning("%s: %s", gateway.name, kept_in_words(gateway.kept))


def kept_in_words(kept: dict[str, int]) -> str:
    counts = (f"{kept[sort]:,} {sort[:-1] if kept[sort] == 1 else sort}" for sort in sorted(kept, reverse=True))
    return f"The hub keeps what this gateway's store no longer has: {', '.join(counts)}."
