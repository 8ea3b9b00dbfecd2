#!/usr/bin/env python3
"""E-mails the event on standard input. For `edgephm watch --exec`, which tries again unless this exits 0.

MAIL_FROM, MAIL_TO and SMTP_HOST are required. SMTP_SECURITY is starttls (the default), tls or none; SMTP_PORT follows
from it. SMTP_USER and SMTP_PASSWORD log in. SSL_CERT_FILE names a private certificate authority.
"""

import os
import smtplib
import sys
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from wording import read_call, required, tls_context

PORTS = {"starttls": 587, "tls": 465, "none": 25}
TIMEOUT = 20


def compose() -> EmailMessage:
    call = read_call()
    message = EmailMessage()
    message["From"], message["To"] = required("MAIL_FROM"), required("MAIL_TO")
    # A header's parser would decode "=?...?=" in a name, line breaks included.
    message["Subject"] = call.subject.replace("=?", "= ?")
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="edgephm.invalid")
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(call.body, cte="quoted-printable")
    return message


def send(message: EmailMessage) -> None:
    security, user = os.environ.get("SMTP_SECURITY", "starttls"), os.environ.get("SMTP_USER")
    if security not in PORTS:
        sys.exit(f"SMTP_SECURITY should be one of {', '.join(PORTS)}")
    if user and security == "none":
        sys.exit("SMTP_USER needs SMTP_SECURITY starttls or tls, or the password would travel in the clear")
    address, tls = (required("SMTP_HOST"), int(os.environ.get("SMTP_PORT", PORTS[security]))), tls_context()
    implicit = security == "tls"
    server = (
        smtplib.SMTP_SSL(*address, timeout=TIMEOUT, context=tls)
        if implicit
        else smtplib.SMTP(*address, timeout=TIMEOUT)
    )
    with server:
        if security == "starttls":
            server.starttls(context=tls)
        if user:
            server.login(user, required("SMTP_PASSWORD"))
        # Failing for some recipients would send the others the same mail for ever.
        if refused := server.send_message(message):
            print(f"the mail server refused {', '.join(refused)}", file=sys.stderr)


if __name__ == "__main__":
    try:
        send(compose())
    except (OSError, ValueError) as error:
        sys.exit(f"cannot send the e-mail: {error}")
