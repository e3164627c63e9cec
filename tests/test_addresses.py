import pytest
from commands import invoke

from windshift.addresses import expanded, shown
from windshift.engines.kafka_settings import read_properties


def test_a_variable_is_escaped_only_where_it_is_one_part_of_an_address(monkeypatch):
    monkeypatch.setenv("V", "a/b:c\n")
    assert expanded("x://me:${V}@${V}/t?k=${V}") == "x://me:a%2Fb%3Ac@a/b:c/t?k=a%2Fb%3Ac"
    assert (expanded("${V}"), expanded("cost${V}.csv")) == ("a/b:c", "cost${V}.csv")


@pytest.mark.parametrize("login", ["", "me@", "me:p@", "me:p@s/s?#@", "me:12/3@", "me@corp:p@"])
@pytest.mark.parametrize("settings", ["", "?password=p"])
def test_an_address_is_shown_without_its_login(login, settings):
    assert shown(f"x://{login}host:1/db{settings}") == "x://host:1/db"


@pytest.mark.parametrize(
    "address", ["nosuch://me:s3cret@127.0.0.1/db", "nosuch://127.0.0.1/db?token=s3cret"]
)
@pytest.mark.parametrize("option", [None, "--reference", "--events", "--state", "--kafka-config"])
def test_a_misplaced_address_is_refused_without_its_secret(address, option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("x\n1\n")
    arguments = ["rows.csv", option, address] if option else [address]
    assert "s3cret" not in invoke("watch", *arguments, status=2).output


def test_a_kafka_setting_may_come_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cret")
    (path := tmp_path / "client").write_text("sasl.password=${SECRET}\nsasl.username=a${b}")
    assert read_properties(path) == {"sasl.password": "s3cret", "sasl.username": "a${b}"}
