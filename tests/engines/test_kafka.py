"""On librdkafka's mock cluster, or on the broker that WINDSHIFT_TEST_KAFKA names as host:port.

A real broker must create topics on first use, with at least two partitions.
"""

import json
import os
import socket
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from brokers import Cluster, MockCluster, Relay, kafka
from commands import LOG_OPTIONS, events_in, invoke, log_table, spawn, wait_for
from pyarrow import csv

import windshift as ws
from windshift.streams.source import Columns, ReadOptions

pytestmark = pytest.mark.kafka

LOG = [*LOG_OPTIONS, "--id", "n"]
ROWS = log_table().to_pylist()


@pytest.fixture(scope="module")
def cluster():
    real = os.environ.get("WINDSHIFT_TEST_KAFKA")
    with nullcontext(Cluster(real)) if real else MockCluster() as cluster:
        yield cluster


@pytest.fixture
def mock():
    with MockCluster() as mock:
        yield mock


@pytest.fixture
def other_mock():
    with MockCluster() as mock:
        yield mock


@pytest.fixture(autouse=True)
def expected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csv.write_csv(log_table(), "log.csv")
    return events_in(invoke("watch", "log.csv", *LOG, "--events", "-").stdout)


def caught_up(url, *arguments):
    return invoke("watch", url, *LOG, "--catch-up", *arguments)


def test_partitions_are_merged_by_timestamp(cluster, expected):
    cluster.send(url := cluster.topic(), ROWS, partitions=2)
    assert events_in(caught_up(url, "--events", "-").stdout) == expected != []


def test_a_regressors_topic_is_watched(cluster):
    rows = [{"n": n, "said": n % 7, "y": n % 7 + n % 3 - 1 + 3 * (n >= 500)} for n in range(700)]
    cluster.send(url := cluster.topic(), rows)
    roles = "--label", "y", "--prediction", "said", "--id", "n", "--task", "regression"
    events = events_in(invoke("watch", url, *roles, "--catch-up", "--events", "-").stdout)
    assert "under-predicts" in events[0]["summary"] and 500 < events[0]["row"] < 550


def test_a_restart_neither_skips_nor_relearns_a_row(cluster, expected):
    url, events = cluster.topic(), []
    for part in (ROWS[:2010], ROWS[2010:], []):
        cluster.send(url, part, partitions=2)
        events += events_in(caught_up(url, "--events", "-", "--state", "state").stdout)
    assert events == expected
    assert ws.Monitor.load("state").totals().rows == len(ROWS)
    assert cluster.committed(url, "windshift") == len(ROWS)


def test_a_start_at_the_end_is_remembered_though_no_row_came(cluster, tmp_path):
    (tmp_path / "latest").write_text("auto.offset.reset=latest")
    url = cluster.topic()
    for part in (ROWS[:30], ROWS[30:100]):
        cluster.send(url, part)
        caught_up(url, "--state", "state", "--kafka-config", "latest")
    assert ws.Monitor.load("state").totals().rows == 70


def test_a_bad_message_is_counted_and_a_tombstone_is_skipped(cluster, expected):
    cluster.send(url := cluster.topic(), [*ROWS[:5], b"{oops", None, b"\xff", *ROWS[5:]])
    ran = caught_up(url, "--events", "-", "--bad-rows", "bad.csv")
    assert events_in(ran.stdout) == expected
    assert csv.read_csv("bad.csv")["line"].to_pylist() == [5, 7]
    assert "partition 0, offset 5" in ran.stderr and "2 bad rows" in ran.stderr


@pytest.mark.parametrize("restart", [False, True])
def test_a_new_optional_field_makes_no_message_bad(cluster, expected, restart):
    later = [row | {"coupon": "spring"} if row["n"] % 3 else row for row in ROWS[1500:]]
    url, events = cluster.topic(), []
    for part in [ROWS[:1500], later] if restart else [ROWS[:1500] + later]:
        cluster.send(url, part)
        ran = caught_up(url, "--events", "-", "--state", "state")
        events += events_in(ran.stdout)
    assert ws.Monitor.load("state").totals().rows == len(ROWS)
    concept = [each["row"] for each in events if each["kind"] == "concept"]
    assert concept == pytest.approx([each["row"] for each in expected], abs=5)
    Path("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS[:1500] + later))
    from_file = events_in(invoke("watch", "log.jsonl", *LOG, "--events", "-").stdout)
    assert concept == [each["row"] for each in from_file if each["kind"] == "concept"]
    assert [each["features"] for each in events if each["kind"] == "input"] == [["coupon"]]


def test_labels_may_be_a_topic(cluster):
    cluster.send(url := cluster.topic(), [{"n": row["n"], "said": row["said"]} for row in ROWS])
    cluster.send(labels := cluster.topic(), [{"n": row["n"], "y": row["y"]} for row in ROWS])
    ran = caught_up(url, "--labels", labels, "--events", "-")
    turns = groupby(each["direction"] for each in events_in(ran.stdout))
    assert [direction for direction, _ in turns] == ["worse", "better", "worse"]
    assert "8,000 received, 0 expired, 0 duplicate, 0 unknown" in ran.stderr


def test_events_that_may_not_have_been_delivered_are_sent_again(cluster, expected, monkeypatch):
    from windshift.engines.kafka import EventTopic

    def send_and_crash(self, content):
        write(self, content)
        raise OSError("crashed")

    write, url, out = EventTopic.write, cluster.topic(), cluster.topic()
    cluster.send(url, ROWS[:3000])
    with monkeypatch.context() as patch:
        patch.setattr(EventTopic, "write", send_and_crash)
        invoke("watch", url, *LOG, "--catch-up", "--events", out, "--state", "state", status=2)
    cluster.send(url, ROWS[3000:])
    caught_up(url, "--events", out, "--state", "state")
    messages = cluster.receive(out, len(expected) + 1)
    assert [json.loads(each.value()) for each in messages] == [expected[0], *expected]


def test_events_with_no_key_keep_their_order(cluster):
    from windshift.engines.kafka import EventTopic

    output = EventTopic(url := cluster.topic(), {"sticky.partitioning.linger.ms": "0"})
    for number in range(20):
        output.write([{"key": None, "row": number}])
    assert len({message.partition() for message in cluster.receive(url, 20)}) == 1


def test_secrets_are_never_shown_or_saved(cluster, tmp_path):
    cluster.send(url := cluster.topic(), ROWS[:10])
    settings = tmp_path / "client.properties"
    settings.write_text("# login\nsasl.username=me\nsasl.password=hunter2\n")
    ran = caught_up(url, "--kafka-config", settings, "--state", "state", "--report", "report.html")
    kept = [(tmp_path / name).read_bytes() for name in ("state", "report.html")]
    assert not any(b"hunter2" in each for each in [*kept, ran.stderr.encode()])
    for text, cause in [
        ("security.protocol=hunter2", "security.protocol"),
        ("hunter2", "name=value"),
        ("debug=broker,hunter2", "debug"),
        ("ssl.truststore.location=hunter2", "ssl.ca.location"),
        ("[a]\nsecurity.protocol=SASL_SSL\n sasl.mechanism=PLAIN", "sasl.password must be set"),
        ('sasl.jaas.config=Plain required \\\n  password="hunter2";', "sasl.username"),
    ]:
        settings.write_text(text)
        said = invoke("watch", url, *LOG, "--kafka-config", settings, status=2).stderr
        assert cause in said and "hunter2" not in said


def test_an_applications_group_is_left_alone(cluster, tmp_path):
    (tmp_path / "app").write_text("group.id=billing\nenable.auto.commit=true\ntransactional.id=b")
    cluster.send(url := cluster.topic(), ROWS[:3000])
    ran = caught_up(url, "--kafka-config", "app", "--events", cluster.topic())
    assert "enable.auto.commit, transactional.id" in ran.stderr
    assert cluster.committed(url, "billing") == 0
    assert cluster.committed(url, "billing.windshift") == 3000


@pytest.mark.parametrize("api_key", [8, 10], ids=["OffsetCommit", "FindCoordinator"])
def test_a_refused_commit_does_not_stop_the_reading(api_key, mock, caplog):
    mock.refuse(api_key, kafka.KafkaError.GROUP_AUTHORIZATION_FAILED)
    with reading(url := mock.topic()) as (topic, chunks):
        for part in (ROWS[:10], ROWS[10:20]):
            mock.send(url, part)
            topic.saved(next_rows(chunks, 10).position)
    assert caplog.text.count("did not take the offsets") == 1


@contextmanager
def reading(url, catch_up=False, **properties):
    from windshift.engines.kafka import Topic

    with closing(Topic(url, properties, ReadOptions(), catch_up)) as topic:
        yield topic, topic.read(Columns(), None)


def next_rows(chunks, count):
    """Read that many rows, and give the last chunk."""
    while count > 0:
        count -= (chunk := next(chunks)).rows.num_rows
    assert count == 0
    return chunk


@pytest.fixture
def skipping(tmp_path):
    (tmp_path / "earliest").write_text("auto.offset.reset=earliest")
    return ["--state", "state", "--kafka-config", "earliest"]


@pytest.mark.parametrize("count", [40, 99, 100, 300])
def test_a_recreated_topic_is_never_skipped_into(count, mock, other_mock, skipping):
    old, new = mock, other_mock
    old.send(url := old.topic(), ROWS[:100])
    caught_up(url, "--state", "state")
    new.send(url := url.replace(old.address, new.address), ROWS[100 : 100 + count])
    said = invoke("watch", url, *LOG, "--catch-up", "--state", "state", status=2).stderr
    assert "recreated" in said and "recreated" in caught_up(url, *skipping).stderr
    assert "recreated" not in caught_up(url, "--state", "state").stderr
    assert ws.Monitor.load("state").totals().rows == 100 + count


def test_a_topic_recreated_during_an_outage_is_noticed(mock, other_mock):
    old, new = mock, other_mock
    old.send(url := old.topic(), ROWS[:100])
    new.send(url, ROWS[100:400])
    with Relay(old.address) as relay, reading(url.replace(old.address, relay.address)) as (_, rows):
        next_rows(rows, 100)
        relay.connect(new.address)
        old.disconnect()
        with pytest.raises(ws.InputError, match="recreated"):
            next_rows(rows, 1)


def test_deleted_rows_stop_the_job_or_are_reported(mock, skipping):
    mock.send(url := mock.topic(), ROWS[:100])
    caught_up(url, "--state", "state")
    mock.send(url, ROWS[100:170])
    mock.send(url, ROWS[170:171])
    mock.delete_before(url, 170)
    refused = invoke("watch", url, *LOG, "--catch-up", "--state", "state", status=2)
    for ran in (refused, caught_up(url, *skipping)):
        assert "70 rows, from offset 100" in ran.stderr
    assert ws.Monitor.load("state").totals().rows == 101


def test_a_deleted_transaction_marker_is_no_gap(mock):
    url = mock.topic()
    producer = kafka.Producer({"bootstrap.servers": mock.address, "transactional.id": "t"})
    producer.init_transactions(20)
    producer.begin_transaction()
    for row in ROWS[:100]:
        producer.produce(url.rpartition("/")[2], json.dumps(row), partition=0)
    producer.commit_transaction(20)
    caught_up(url, "--state", "state")
    mock.delete_before(url, 101)
    mock.send(url, ROWS[100:101])
    assert "deleted" not in caught_up(url, "--state", "state").stderr
    assert ws.Monitor.load("state").totals().rows == 101


def test_catching_up_ends_where_the_topic_ended_at_its_start(cluster):
    url = cluster.topic()
    for start in range(0, 30, 10):
        cluster.send(url, ROWS[start : start + 10])
    slowly = {"max.partition.fetch.bytes": "1", "queued.min.messages": "1"}
    with reading(url, catch_up=True, **slowly) as (_, chunks):
        first = next(chunks)
        cluster.send(url, ROWS[30:60], partitions=2)
        seen = [first, *chunks]
    assert sum(chunk.rows.num_rows for chunk in seen) == 30
    assert sum(seen[-1].position["topics"][url.rpartition("/")[2]].values()) == 30


def test_a_live_job_outlasts_a_rebalance_and_an_outage_and_serves_metrics(
    cluster, expected, tmp_path
):
    def metrics():
        with suppress(OSError):
            return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}").read().decode()
        return ""

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = cluster.topic()
    with ExitStack() as stack:
        relay = stack.enter_context(Relay(cluster.address))
        said = stack.enter_context((tmp_path / "said").open("wb"))
        outputs = ["--events", "events.jsonl", "--state", "state", "--metrics-port", port]
        process = spawn(
            "watch", url.replace(cluster.address, relay.address), *LOG, *outputs, stderr=said
        )
        stack.callback(process.kill)
        cluster.send(url, ROWS[:1000])
        wait_for(lambda: "windshift_rows_total 1000.0" in metrics())

        rival = cluster.consumer("windshift")
        rival.subscribe([url.rpartition("/")[2]])
        wait_for(lambda: rival.poll(0.1) or rival.assignment())
        cluster.send(url, ROWS[1000:3000])
        wait_for(lambda: "windshift_rows_total 3000.0" in metrics())
        rival.close()

        relay.cut()
        cluster.send(url, ROWS[3000:])
        wait_for(lambda: b"Retrying" in (tmp_path / "said").read_bytes())
        assert "windshift_rows_total 3000.0" in metrics()
        relay.connect(cluster.address)
        wait_for(lambda: "windshift_rows_total 8000.0" in metrics())
        assert 'windshift_events_total{kind="concept"} 2.0' in metrics()
        assert "windshift_lag 0.0" in metrics()
        wait_for(lambda: 'labels{key="",metric="accuracy",window="current"} 1000.0' in metrics())
        process.terminate()
        assert process.wait(60) == 143
    assert events_in((tmp_path / "events.jsonl").read_text()) == expected
