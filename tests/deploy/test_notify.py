"""The sample commands for `watch --exec`, against a mail server and a webhook on loopback."""

import base64
import contextlib
import email
import email.policy
import json
import socketserver
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import msgspec
import pytest

from tests.outputs.records import event

SAMPLES = Path(__file__).parents[2] / "deploy" / "notify"
HOSTILE = "Tñ\r\nBcc: other@example.org =?utf-8?q?=0D=0ACc:_x?="
CALL = msgspec.to_builtins(event(transformer=HOSTILE, fault="D2", message="C2H2 <!channel> 5 µL\n.\nup")) | {
    "reminder": 2
}


class MailServer(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.use(self.secured() if self.server.security == "tls" else self.request)
            self.say("220 ready")
            while (line := self.lines.readline().decode().strip()) and line.upper() != "QUIT":
                self.server.received.append(line)
                self.answer(line.split()[0].upper())
            self.say("221 bye")

    def answer(self, verb):
        if verb == "EHLO":
            self.say(
                "250-hello" + ("\r\n250-STARTTLS" if self.server.security == "starttls" else "") + "\r\n250 AUTH PLAIN"
            )
        elif verb == "STARTTLS":
            self.say("220 go")
            self.use(self.secured())
        elif verb == "DATA":
            self.say("354 go")
            content = b"".join(line.removeprefix(b".") for line in iter(self.lines.readline, b".\r\n"))
            self.server.mail = email.message_from_bytes(content, policy=email.policy.default)
            self.say("250 taken")
        else:
            self.say("235 welcome" if verb == "AUTH" else "250 fine")

    def secured(self):
        return self.server.tls.wrap_socket(self.request, server_side=True)

    def use(self, connection):
        self.connection, self.lines = connection, connection.makefile("rb")

    def say(self, words):
        self.connection.sendall(f"{words}\r\n".encode())


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.answer(int(self.path.split("/")[-1]))

    def do_GET(self):
        self.answer(200)

    def answer(self, status):
        self.send_response(status)
        self.send_header("Location", "/login")
        self.end_headers()


def call(sample, handler, environment, **traits):
    """Run a sample against a server that takes one connection at a time."""
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(traits, received=[], mail=None)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {key: str(value).format(port=server.server_address[1]) for key, value in environment.items()}
        command = [sys.executable, "-B", SAMPLES / sample]
        done = subprocess.run(command, input=json.dumps(CALL), env=variables, capture_output=True, text=True)
        server.shutdown()
    assert "Traceback" not in done.stderr
    return done, server


@pytest.fixture
def mail(pki):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pki / "broker.pem", pki / "broker.key")
    usual = {"MAIL_FROM": "gw@example.net", "MAIL_TO": "a@example.net, b@example.net", "SMTP_HOST": "127.0.0.1"}
    usual |= {"SMTP_PORT": "{port}", "SMTP_USER": "gw", "SMTP_PASSWORD": "pw", "SSL_CERT_FILE": pki / "ca.pem"}
    return lambda security, **changes: call("send_email.py", MailServer, usual | changes, security=security, tls=tls)


@pytest.mark.parametrize(("security", "user"), [("starttls", "gw"), ("tls", "gw"), ("none", "")])
def test_the_mail_says_what_happened_and_goes_only_where_it_should(mail, security, user):
    done, server = mail(security, SMTP_SECURITY=security, SMTP_USER=user)
    assert done.returncode == 0, done.stderr
    assert server.mail["Subject"].startswith("Reminder 2: CRITICAL north/Tñ Bcc: ")
    assert server.mail["Subject"].endswith("gassing raised (fault D2)")
    assert not {"Bcc", "Cc"} & set(server.mail)
    assert server.mail.get_content().splitlines()[:5] == ["C2H2 <!channel> 5 µL", ".", "up", "", "Sample it."]
    recipients = [line.partition(":")[2] for line in server.received if line.lower().startswith("rcpt")]
    assert recipients == ["<a@example.net>", "<b@example.net>"]
    assert ("AUTH PLAIN " + base64.b64encode(b"\0gw\0pw").decode() in server.received) == bool(user)


@pytest.mark.parametrize(
    ("security", "changes"),
    [("none", {}), ("none", {"SMTP_SECURITY": "none"}), ("starttls", {"SSL_CERT_FILE": "/dev/null"})],
    ids=["no STARTTLS", "a password without TLS", "an unknown authority"],
)
def test_the_password_never_goes_unprotected(mail, security, changes):
    done, server = mail(security, **changes)
    assert done.returncode == 1
    assert not [line for line in server.received if line.startswith("AUTH")]


def test_a_ca_without_a_key_usage_is_trusted_under_the_strict_default_of_python_3_13(mail, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import ssl\n"
        "def strict(usual=ssl.create_default_context):\n"
        "    context = usual()\n"
        "    context.verify_flags |= ssl.VERIFY_X509_STRICT\n"
        "    return context\n"
        "ssl.create_default_context = strict\n"
    )
    done, server = mail("starttls", PYTHONPATH=tmp_path)
    assert server.mail, done.stderr


def test_the_webhook_gets_the_event_and_a_text():
    done, server = call(
        "post_webhook.py", Webhook, {"WEBHOOK_URL": "http://127.0.0.1:{port}/204", "WEBHOOK_TOKEN": "t"}
    )
    [(headers, body)] = server.received
    assert (done.returncode, headers["Authorization"]) == (0, "Bearer t")
    assert "C2H2 &lt;!channel&gt;" in body.pop("text")
    assert body == CALL


@pytest.mark.parametrize("ending", ["500", "302", "a space"])
def test_a_webhook_that_did_not_take_it_is_a_failure_that_keeps_the_url_secret(ending):
    done, _ = call("post_webhook.py", Webhook, {"WEBHOOK_URL": f"http://127.0.0.1:{{port}}/secret/{ending}"})
    assert done.returncode == 1
    assert "secret" not in done.stderr
