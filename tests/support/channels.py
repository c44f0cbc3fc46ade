"""A real HTTP server and a real mail server on loopback, for alerts to arrive at."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.support.servers import free_port


def connection(*entries):
    """An Apprise connection of URLs or `{"path", "tag"}` entries, as an AIRFLOW_CONN_ variable holds it."""
    config = [{"path": each} if isinstance(each, str) else each for each in entries]
    return json.dumps({"conn_type": "apprise", "extra": {"config": config}})


class Webhook:
    """`requests` has all that came. `messages` has the JSON of those that were accepted, with their `path`."""

    def __init__(self):
        self.requests, self.messages = [], []
        self.status, self.answer = 200, b"ok"
        self._answering = threading.Event()
        self._answering.set()
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                webhook.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                webhook._answering.wait()
                if webhook.status == 200 and body.startswith(b"{"):
                    webhook.messages.append(json.loads(body) | {"path": self.path})
                self.send_response(webhook.status)
                self.send_header("Content-Length", str(len(webhook.answer)))
                self.end_headers()
                self.wfile.write(webhook.answer)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # A sender that gave up has closed its end.
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.resume()
        self._server.shutdown()
        self._server.server_close()

    def hang(self):
        self._answering.clear()

    def resume(self):
        self._answering.set()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def connection(self, path=""):
        return connection(self.url + path)

    def alerter(self, store, **options):
        """An alerter with no Airflow, whose connection X posts to /X. It waits long, for a busy machine's sake."""
        from airflow_dq.alerts.alerter import Alerter
        from airflow_dq.alerts.channels import Service

        def services(conn_id):
            return [Service(f"{self.url}{conn_id}?rto=60", ("always",))]

        return Alerter(store, services, **{"patience": 60, **options})


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@contextmanager
def mail_server(**options):
    """`mails` holds each mail that came, with the envelope's `recipients`."""
    from aiosmtpd.controller import Controller

    port = free_port()
    box = SimpleNamespace(mails=[], port=port, url=f"mailto://127.0.0.1:{port}?from=dq@example.com")

    async def receive(server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        mail.recipients = envelope.rcpt_tos
        box.mails.append(mail)
        return "250 OK"

    handler = SimpleNamespace(handle_DATA=receive)
    controller = Controller(handler, "127.0.0.1", port, server_hostname="localhost", ready_timeout=60, **options)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()


@pytest.fixture
def mailbox():
    with mail_server() as box:
        yield box
