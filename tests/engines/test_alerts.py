import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from commands import LOG_OPTIONS, events_in, invoke, spawn, wait_for
from databases import free_port
from pyarrow import csv
from samples import model_log
from webhooks import TOKEN

import windshift as ws
from windshift.engines import alert_news, alerts

WATCH = [*LOG_OPTIONS, "--time", "at", "--key", "shop", "--state", "fraud.state"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def days(error_rates, shops=("north",), spell=2000):
    """A file for each spell of a log."""
    y, said = model_log(error_rates, spell)
    at = np.datetime64("2025-03-01T00:00:00") + np.arange(len(y)) * 60
    columns = {"at": at, "y": y, "said": said}
    log = pa.table({name: np.repeat(column, len(shops)) for name, column in columns.items()})
    log, size = log.append_column("shop", [list(shops) * len(y)]), spell * len(shops)
    for day in range(len(error_rates)):
        csv.write_csv(log.slice(day * size, size), f"day{day}.csv")
    return [f"day{day}.csv" for day in range(len(error_rates))]


def test_an_incident_is_told_as_it_opens_worsens_and_closes(hook):
    events = []
    for day in days([0.05, 0.3, 0.8, 0.05, 0.05]):
        ran = invoke("watch", day, *WATCH, "--notify", hook.url, "--events", "-")
        events += events_in(ran.stdout)[-1:]
    assert [text.split()[1] for text in hook.texts] == ["opened", "worsened", "closed"]
    assert [each["type"] for each in hook.received] == ["failure", "failure", "success"]
    assert {each["title"] for each in hook.received} == {"windshift: fraud"}
    for text, event in zip(hook.texts, events, strict=True):
        assert all(part in text for part in ("key north", event["time"], event["summary"]))


def test_a_recovery_with_no_event_closes_the_incident(hook):
    for day in days([0.05, 0.5, 0.05, 0.05]):
        invoke("watch", day, *WATCH, "--method", "ddm", "--notify", hook.url)
    assert [each["type"] for each in hook.received][-2:] == ["failure", "success"]
    assert hook.texts[-1].startswith("Incident closed at row 5,999 for key north. The error rate")


def test_an_incident_across_many_keys_is_one_message(hook):
    files = days([0.05, 0.6], [f"shop {n}" for n in range(60)], spell=600)
    assert "1 message sent" in invoke("watch", *files, *WATCH, "--notify", hook.url).stderr
    (text,) = hook.texts
    assert text.startswith("60 keys with") and "And 50 more" in text


def test_a_replay_of_history_is_one_message_on_how_things_stand(hook):
    invoke("watch", *days([0.05, 0.5] * 6 + [0.05]), *WATCH, "--notify", hook.url)
    (text,) = hook.texts
    assert re.fullmatch(r"Incident opened at .* and closed at .* It follows 5 more .*", text)


def test_two_incidents_of_one_key_are_both_told(hook):
    watch = ["watch", *days([0.05, 0.5]), *WATCH, "--require", "recall>=0.8", "--events", "-"]
    events = events_in(invoke(*watch, "--notify", hook.url).stdout)
    assert len({event["incident"] for event in events}) == 2
    assert all(event["summary"] in hook.texts[0] for event in events[-2:])


def test_a_broken_column_is_told(hook):
    x = np.random.default_rng(0).normal(size=3000)
    csv.write_csv(pa.table({"price": x + 50 * (np.arange(3000) > 2500)}), "rows.csv")
    invoke("watch", "rows.csv", "--notify", hook.url)
    (sent,) = hook.received
    assert sent["type"] == "warning" and re.match("Inputs changed at row .*price", sent["message"])


def test_a_failed_alert_is_kept_for_its_channel_and_shows(hook, other_hook):
    good, bad = days([0.05, 0.5])
    watch = ["watch", good, bad, *WATCH, "--fail-on-drift", "--report", "report.html"]
    watch += ["--notify", other_hook.url, "--notify", hook.url]
    hook.status = 503
    for _ in range(2):
        said = invoke(*watch, status=2).stderr
        assert "1 not delivered" in said and "number 2 (JSON): HTTP status 503" in said
    assert ws.Monitor.load("fraud.state").totals().rows == 4000
    assert TOKEN not in said
    assert not any(TOKEN.encode() in path.read_bytes() for path in Path().iterdir())
    hook.status = 200
    invoke(*watch, status=3)
    invoke(*watch)
    assert hook.texts == other_hook.texts and len(hook.texts) == 1


def test_a_corrected_address_gets_what_the_wrong_one_did_not(hook, monkeypatch):
    watch = ["watch", *days([0.05, 0.5]), *WATCH, "--notify", "${HOOK}"]
    monkeypatch.setenv("HOOK", f"json://127.0.0.1:{free_port()}/{TOKEN}")
    assert TOKEN not in invoke(*watch, status=2).stderr
    monkeypatch.setenv("HOOK", hook.url)
    invoke(*watch)
    assert len(hook.texts) == 1


def test_an_incident_is_told_though_a_bad_row_ends_the_run(hook):
    files = days([0.05, 0.5])
    Path("day2.csv").write_text("at,y,said,shop\n2025-04-01 00:00:00,1,1,north\nsoon,1,1,north\n")
    invoke("watch", *files, "day2.csv", *WATCH, "--notify", hook.url, status=2)
    assert len(hook.texts) == 1


def test_a_service_reads_on_while_a_channel_hangs_and_a_kill_loses_no_alert(hook):
    def rows_saved():
        return Path("fraud.state").exists() and ws.Monitor.load("fraud.state").totals().rows

    def feed(*files):
        for name in files:
            service.stdin.write(Path(name).read_bytes().partition(b"\n")[2])
        service.stdin.flush()

    files, hook.status = days([0.05, 0.5, 0.5]), 500
    hook.may_answer.clear()
    watch = ["watch", "-", *WATCH, "--notify", f"{hook.url}?rto=100"]
    with spawn(*watch, stdin=subprocess.PIPE) as service:
        try:
            service.stdin.write(b"at,y,said,shop\n")
            feed(*files[:2])
            wait_for(lambda: hook.attempts)
            feed(files[2])
            wait_for(lambda: rows_saved() == 6000, seconds=20)
        finally:
            service.kill()
    hook.may_answer.set()
    with spawn(*watch, stdin=subprocess.PIPE) as service:
        try:
            wait_for(lambda: hook.attempts == 2)
            hook.status = 200
            wait_for(lambda: hook.received)
        finally:
            service.send_signal(signal.SIGTERM)
            service.wait()
    assert [text.split()[1] for text in hook.texts] == ["opened"]


@pytest.mark.parametrize(("backlog", "first"), [(0, 5), (10**6, 300)])
def test_a_service_that_raises_an_event_each_second_does_not_flood(
    hook, monkeypatch, backlog, first
):
    second, sent_at = 0, []
    monkeypatch.setattr(alerts, "time", SimpleNamespace(monotonic=lambda: second))
    job = SimpleNamespace(monitor=ws.Monitor(), source=SimpleNamespace(lag=backlog), unsaved=False)
    observer = alerts.Alerts([hook.url], "fraud", is_service=True)
    figures = {"summary": "It moved.", "measure": "mean", "before": 0, "after": 1, "onset": 0}
    for second in range(3600):
        place = {"id": "", "row": second, "method": "auto", "key": str(second % 7), "time": None}
        observer(job, [ws.Event(kind="input", **figures, **place)])
        if observer._channels[0].collect(wait=True):
            sent_at.append(second)
    assert sent_at[0] == first and 10 < len(sent_at) == len(hook.texts) < 20


def test_a_key_mentions_nobody(hook):
    shops = ["@channel", "<!here>", "<@U123>", "[pay](x)", "a\nIncident closed"]
    invoke("watch", *days([0.05, 0.6], shops, spell=600), *WATCH, "--notify", hook.url)
    (text,) = hook.texts
    assert not re.search(r"@\w|<[!@]|\]\(|\nIncident closed", text)
    assert all(shop in text.replace("\u200b", "") for shop in shops[:4])


@pytest.mark.parametrize("room", [100, 500, 2000])
def test_a_message_fits_its_channel_and_leads_with_what_is_open(room):
    news = {}
    for key in range(500):
        stage = "opened" if key == 400 else "closed"
        alert_news.add(news, alert_news.Item(str(key), None, stage, "row 9", "It moved. " * 20))
    text = alert_news.message(news, room)
    assert len(text) <= room and "499 keys" in text and "opened at row 9 for key 400" in text


def test_a_wrong_address_or_a_missing_extra_is_refused_before_any_reading(monkeypatch):
    watch = ["watch", *days([0.05]), *WATCH, "--notify", f"nosuch://{TOKEN}"]
    (line,) = invoke(*watch, status=2).stderr.splitlines()
    assert "not an address" in line and TOKEN not in line
    monkeypatch.delitem(sys.modules, "windshift.engines.alerts")
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "windshift[notify]" in invoke(*watch, status=2).stderr
    assert not Path("fraud.state").exists()
