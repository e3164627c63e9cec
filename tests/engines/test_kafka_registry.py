"""On librdkafka's mock cluster, with a registry on loopback."""

import base64
import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from brokers import MockCluster
from commands import LOG_OPTIONS, events_in, invoke, log_table

import windshift as ws

fastavro = pytest.importorskip("fastavro")
pytestmark = pytest.mark.kafka

PASSWORD = "pa55/word"
TYPES = {
    "n": "long",
    "y": ["null", "int"],
    "said": "int",
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
}
FIELDS = [{"name": name, "type": kind} for name, kind in TYPES.items()]
AVRO = {"type": "record", "name": "Row", "fields": FIELDS}
SCHEMAS = {
    1: {"schema": json.dumps(AVRO)},
    2: {"schema": '{"type": "object"}', "schemaType": "JSON"},
    3: {"schema": "message Row {}", "schemaType": "PROTOBUF"},
}
ROWS = [
    row | {"at": datetime.fromtimestamp(1_790_000_000 + row["n"], UTC), "price": Decimal("1.25")}
    for row in log_table(spells=2, spell=1000).to_pylist()
]


class Handler(BaseHTTPRequestHandler):
    asked = None

    def do_GET(self):
        number = int(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        self.asked.append(number)
        status, body = (200, SCHEMAS[number]) if number in SCHEMAS else (404, {"error_code": 40403})
        login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            status, body = 401, {"error_code": 401}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body | {"message": "Refused"}).encode())

    def log_message(self, *details):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Handler, "asked", [])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def cluster():
    with MockCluster() as cluster:
        yield cluster


def framed(number, row):
    body = io.BytesIO()
    if number == 1:
        fastavro.schemaless_writer(body, AVRO, row)
    return b"\0" + number.to_bytes(4) + (body.getvalue() or json.dumps(row, default=str).encode())


def watched(url, *more, status=0):
    options = [*LOG_OPTIONS, "--id", "n", "--time", "at", "--catch-up", "--events", "-"]
    return invoke("watch", url, *options, *more, status=status)


def test_avro_and_json_schema_give_the_events_of_plain_json(cluster, host):
    cluster.send(plain := cluster.topic(), [framed(2, row)[5:] for row in ROWS])
    messages = [framed(1 + row["n"] % 2, row) for row in ROWS]
    cluster.send(url := cluster.topic(), [*messages, messages[0][:8], framed(9, ROWS[0])])
    login = f"basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=me:{PASSWORD}"
    Path("client").write_text(f"schema.registry.url=http://{host}\n{login}")
    result = watched(url, "--kafka-config", "client", "--bad-rows", "bad.csv")
    assert events_in(result.stdout) == events_in(watched(plain).stdout) != []
    assert sorted(Handler.asked) == [1, 2, 9]  # so an outage cannot pass for a bad message
    bad = Path("bad.csv").read_text()
    assert "does not fit schema 1" in bad and "has no schema 9" in bad


def test_no_message_is_lost_to_trouble_with_the_registry(cluster, host):
    cluster.send(url := cluster.topic(), [framed(2, ROWS[0])[5:]])
    watched(url, "--state", "s")
    cluster.send(url, [framed(1, row) for row in ROWS[1:100]])
    assert "--schema-registry" in watched(url, "--state", "s", status=2).stderr
    with HTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as closed:
        closed.server_bind()
        for place in (host, f"127.0.0.1:{closed.server_port}"):
            wrong = f"http://me:wr0ng@{place}"
            said = watched(url, "--state", "s", "--schema-registry", wrong, status=2).stderr
            assert said.startswith(f"windshift: cannot use the Schema Registry at http://{place}: ")
            assert said.count("\n") == 1 and "wr0ng" not in said
    watched(url, "--state", "s", "--schema-registry", f"http://me:{PASSWORD}@{host}")
    saved = ws.Monitor.load("s")
    assert saved.totals().rows == 100 and "pa55" not in str(saved.bookmark)


@pytest.mark.parametrize(("number", "cause"), [(3, "is PROTOBUF"), (9, "has no schema 9")])
def test_a_topic_that_cannot_be_read_is_refused(cluster, host, number, cause):
    cluster.send(url := cluster.topic(), [framed(number, ROWS[0])])
    result = watched(url, "--schema-registry", f"http://me:{PASSWORD}@{host}", status=2)
    assert cause in result.stderr
