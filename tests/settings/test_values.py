from datetime import timedelta

import pytest

from search_broker.settings.load import load_dict, load_file
from search_broker.settings.url import Url
from search_broker.settings.values import format_duration, parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"), [("250ms", 0.25), ("9ms", 0.009), ("2s", 2), ("2m", 120), ("1h", 3600)]
)
def test_durations_round_trip(text, seconds):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == text


def test_other_spellings_of_a_duration():
    assert parse_duration("1.5s") == parse_duration("1500 ms") == 1.5
    assert parse_duration(timedelta(milliseconds=1500)) == 1.5


@pytest.mark.parametrize(
    "value", [2, 0.5, "2", True, "0s", "-1s", "infs", "1y", "9" * 400 + "s", timedelta(0)]
)
def test_not_durations(value):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(value)


def test_sizes():
    assert parse_size("32MB") == parse_size("32 MiB") == parse_size("32mb") == 32 << 20
    assert parse_size("1.5KB") == 1536


@pytest.mark.parametrize("value", [1024, "1024", "0MB", "MB", True])
def test_not_sizes(value):
    with pytest.raises(ValueError, match="should be"):
        parse_size(value)


def test_a_url_shows_its_secrets_only_when_asked():
    text = "https://ann:p%40ss@example.test:9200/prefix?key=a+b&bare"
    url = Url(text)
    assert str(url) == "https://***@example.test:9200/prefix?key=***&***"
    assert repr(url) == f"Url('{url}')"
    assert url.reveal() == text
    assert url.secrets() == {"p%40ss", "p@ss", "YW5uOnBAc3M=", "a+b", "a b", "bare"}


def test_a_user_name_alone_is_a_token():
    assert "token" in Url("https://token@example.test").secrets()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("localhost:9200", "starts with http://"),
        ("ftp://localhost", "starts with http://"),
        ("http://", "name a host"),
        ("http://:9200", "name a host"),
        ("http://localhost:99999", "invalid host or port"),
        ("http://ann:pa/ss@localhost", "percent-encode"),
        ("http://ann:12#3@localhost", "%23"),
    ],
)
def test_not_urls(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        Url(text)


def test_paths_are_relative_to_the_file(load, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").touch()
    load(main="ca_cert: ca.pem\npath: 2024")
    monkeypatch.chdir(tmp_path / "site")
    main = load_file(tmp_path / "broker.yaml").backends["main"]
    assert (main.ca_cert, main.path) == (tmp_path / "ca.pem", tmp_path / "2024")


def test_paths_in_a_dict_are_relative_to_the_working_directory(load, tmp_path):
    main = {"type": "engine", "url": "http://localhost", "path": "data"}
    assert load_dict({"backends": {"main": main}}).backends["main"].path == tmp_path / "data"


def test_a_tilde_is_home(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert backend("path: ~/data").path == tmp_path / "home" / "data"


def test_a_missing_certificate_is_named(refusal):
    assert ':5: backends.main.ca_cert = "no.pem": cannot be found' in refusal(
        main="ca_cert: no.pem"
    )
