"""S3, on a moto server on loopback."""

import socket
from pathlib import Path

import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, log_table
from moto.server import ThreadedMotoServer
from pyarrow import csv, fs, parquet

import windshift as ws

KEY, SECRET = "MADEUPKEY", "made/up+s3cret"
LOG = log_table().append_column("at", log_table()["n"])
OPTIONS = [*LOG_OPTIONS, "--id", "n", "--time", "at", "--events", "-"]


def address(port, path):
    settings = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
    return f"s3://{KEY}:{SECRET}@{path}?{settings}"


@pytest.fixture(scope="module")
def port():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        yield server.get_host_and_port()[1]
        server.stop()


@pytest.fixture
def put(port, tmp_path, monkeypatch):
    """Writes a table both to the bucket `logs` and to the working folder."""
    monkeypatch.chdir(tmp_path)
    place = {"endpoint_override": f"127.0.0.1:{port}", "scheme": "http", "region": "us-east-1"}
    store = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **place)
    store.create_dir("logs")

    def put(name, table):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        (csv.write_csv if name.endswith(".csv") else parquet.write_table)(table, name)
        with store.open_output_stream(f"logs/{name}") as stream:
            stream.write(Path(name).read_bytes())

    return put


def test_rows_labels_and_reference_come_from_a_bucket_as_from_files(port, put):
    rows = LOG.drop_columns("y")
    put("my rows/shop=a/1.parquet", rows[1000:3000])
    put("my rows/shop=a/2.csv", rows[3000:])
    put("labels/1.csv", LOG.drop_columns("said")[1000:])
    put("good.parquet", LOG[:1000])
    csv.write_csv(rows.append_column("shop", pa.repeat("a", len(rows)))[1000:], "rows.csv")

    def watched(rows, labels, reference, *more):
        sources = [rows, "--labels", labels, "--reference", reference]
        return invoke("watch", *sources, *OPTIONS, "--key", "shop", *more)

    expected = events_in(watched("rows.csv", "labels/1.csv", "good.parquet").stdout)
    assert events_in(watched("my rows", "labels", "good.parquet").stdout) == expected != []
    stored = [address(port, f"logs/{name}") for name in ("my rows/", "labels", "good.parquet")]
    result = watched(*stored, "--state", "s", "--report", "r.html")
    assert events_in(result.stdout) == expected
    put("my rows/shop=a/3.parquet", rows[1000:])
    assert watched(*stored, "--state", "s").stdout == ""
    saved = ws.Monitor.load("s")
    assert saved.totals().rows == len(LOG) - 1000
    kept = str(saved.bookmark) + Path("r.html").read_text() + result.stderr
    assert "s3://logs/good.parquet" in kept and KEY not in kept and "s3cret" not in kept


def test_a_missing_bucket_or_server_is_one_line_and_leaves_the_state(port, put):
    put("first/1.csv", LOG[:500])
    invoke("watch", address(port, "logs/first"), *OPTIONS, "--state", "s")
    before = ws.Monitor.load("s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for at, path in ((port, "nope/x"), (port, "logs/x"), (closed.getsockname()[1], "logs/x")):
            said = invoke("watch", address(at, path), *OPTIONS, "--state", "s", status=2).stderr
            assert said.startswith(f"windshift: cannot read s3://{path}: ")
            assert said.count("\n") == 1 and KEY not in said and "s3cret" not in said
    after = ws.Monitor.load("s")
    assert (after.bookmark["rows"], after.totals()) == (before.bookmark["rows"], before.totals())


def test_an_output_is_refused_in_a_folder_that_is_read(put):
    put("log/1.csv", LOG[:500])
    refused = invoke("watch", "log", *LOG_OPTIONS, "--predictions", "log/p.csv", status=2)
    assert "would be read" in refused.stderr
    invoke("watch", "log", *LOG_OPTIONS, "--predictions", "log/_p.csv")
