"""A channel for alerts in tests: an HTTP server on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

TOKEN = "T0KEN-of-the-hook"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://bot:{TOKEN}@127.0.0.1:{self.server_port}/{TOKEN}"
        self.received, self.attempts, self.status = [], 0, 200
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def texts(self):
        return [each["message"] for each in self.received]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = hook.status
        hook.attempts += 1
        hook.may_answer.wait()
        if status == 200:
            hook.received.append(json.loads(body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *details):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Webhook() as hook:
        threading.Thread(target=hook.serve_forever, args=(0.02,)).start()
        yield hook
        hook.may_answer.set()
        hook.shutdown()


other_hook = hook
