"""Takes an operator's form, sends its commands in their name, and says what became of them."""

import time
from typing import Final

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from edgephm.errors import InputError
from edgephm.hub.data import commands
from edgephm.hub.web.forms import FORMS, AcknowledgeForm, ActionForm
from edgephm.hub.web.people import posted
from edgephm.hub.web.rendering import link, page, person
from edgephm.hub.web.transformer import find, owner_of
from edgephm.records.event import GATEWAY

# Most answers come within this, and a refusal then finds the form still filled in.
PATIENCE_SECONDS: Final = 3.0


def act(request: HttpRequest, gateway: str, name: str, action: str) -> HttpResponse:
    if action not in FORMS:
        raise Http404
    summary = find(gateway, name)
    owner, form = owner_of(summary), FORMS[action](summary, posted(request))
    if form.is_valid():
        try:
            orders = _send(form, person(request).username, 0 if owner.away else PATIENCE_SECONDS)
        except InputError as error:
            form.add_error(None, f"Not sent: {error}.")
        else:
            if not all(order.state == "refused" for order in orders):
                if name == GATEWAY:  # which has no page to show them on
                    messages.info(request, f"{form.title}: {', '.join(order.state for order in orders)}.")
                return redirect(link(summary))
            for order in orders:
                how = " To do that in your name, tick the box below." if order.must_insist else ""
                form.add_error(None, f"Refused: {order.error}.{how}")
            if isinstance(form, AcknowledgeForm):
                form.data = {**request.POST.dict(), **form.initial}  # the page now shows what is waiting
    return page(request, "act.html", title=f"{form.title}: {name}", summary=summary, owner=owner, form=form)


def _send(form: ActionForm, by: str, patience: float) -> list[commands.CommandStatus]:
    gateway, name = form.summary.gateway, form.summary.transformer
    orders = [commands.submit(gateway, name, by, form.action, time.time(), **fields) for fields in form.commands()]
    deadline = time.monotonic() + patience
    while any(order.state == "pending" for order in orders) and time.monotonic() < deadline:
        time.sleep(0.05)
        orders = [commands.get(order.id, time.time()) or order for order in orders]
    return orders
