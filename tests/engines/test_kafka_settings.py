import pytest

from windshift.engines.kafka_settings import read_properties
from windshift.errors import InputError

PEM = "-----BEGIN CERTIFICATE-----\nQUJD\nRA==\n-----END CERTIFICATE-----"


@pytest.fixture
def parse(tmp_path):
    def parse(text):
        (tmp_path / "settings").write_bytes(text.encode())
        return read_properties(tmp_path / "settings")

    return parse


@pytest.mark.parametrize(
    "text",
    [
        "[default]\na.b=1\n\n[consumer]\nc = x=#y\n",
        "a.b=1\n    c=x=#y",
        "\ufeff# note\r\n  ; c=2\r\nA.b: 1 \r\nc=x=\\\r\n   #y\r\na.b=1",
    ],
)
def test_no_setting_is_dropped(parse, text):
    assert parse(text) == {"a.b": "1", "c": "x=#y"}


def test_certificates_may_span_lines(parse):
    chain = f"{PEM}\n{PEM}"
    text = f"ssl.ca.pem={chain}\nempty=\nssl.key.pem=\n{PEM}\na=1".replace("\n", "\n  ")
    assert parse(text) == {"ssl.ca.pem": chain, "empty": "", "ssl.key.pem": PEM, "a": "1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[a]\nx=hush\n[b]\nx=2", "x two different values"), ("x=1\n\n  hush now", "line 3")],
)
def test_what_is_unclear_is_refused_unquoted(parse, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse(text)
    assert "hush" not in str(refusal.value)
