import pytest

from search_broker.settings.schema import BrokerSettings


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${NAME}", "docs"),
        ("a-${NAME}-${NAME}", "a-docs-docs"),
        ("${NAME:-other}", "docs"),
        ("${UNSET:-http://a:1/b}", "http://a:1/b"),
        ("${EMPTY:-other}", "other"),
        ("${EMPTY}", ""),
        ("${UNSET:-}", ""),
        ("$${NAME}", "${NAME}"),
        ("pa$$word$NAME", "pa$$word$NAME"),
        ("${TRICKY}", "${NAME}\nweight: 9 # '"),
        ('"{query} {{query}}"', "{query} {{query}}"),
        ("docs # ${UNSET}", "docs"),
    ],
)
def test_variables(backend, monkeypatch, written, meant):
    monkeypatch.setenv("NAME", "docs")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("TRICKY", "${NAME}\nweight: 9 # '")
    assert backend(f"index: {written}").index == meant


def test_a_variable_can_be_a_number_or_a_boolean(backend):
    main = backend("weight: ${UNSET:-2.5}\nverify_tls: ${UNSET:-false}")
    assert (main.weight, main.verify_tls) == (2.5, False)


def test_keys_are_not_expanded(backend):
    assert backend('template: {"${UNSET}": 1}').template == {"${UNSET}": 1}


def test_a_missing_variable_is_one_problem(refusal, monkeypatch):
    monkeypatch.setenv("ENGINE_URL", "http://localhost")
    assert refusal(url="${ENGIN_URL}") == (
        "broker.yaml:4: backends.main.url: the environment variable ENGIN_URL is not set. "
        "Did you mean ENGINE_URL?"
    )


@pytest.mark.parametrize("written", ["${NAME", "${}", "${NAME:other}", "${A:-${B}}"])
def test_a_malformed_variable_is_refused(refusal, written):
    assert "${NAME:-default}" in refusal(main=f"index: {written}")


def test_a_bad_value_names_its_variable(refusal, monkeypatch):
    monkeypatch.setenv("WAIT", "30")
    assert 'timeout = "30" (from ${WAIT}): should be' in refusal(main="timeout: ${WAIT}")


def test_overrides_beat_the_file_and_keep_its_order(load, monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_TIMEOUT", "300ms")
    monkeypatch.setenv("SEARCH_BROKER_FUSION__K", "1")
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__MY_INDEX__URL", "http://other")
    settings = load("""
        timeout: 1s
        backends:
          z: {type: engine, url: "http://z"}
          My-Index: {type: engine, url: "${UNSET}"}
          a: {type: engine, url: "http://a"}
    """)
    assert (settings.timeout, settings.fusion.k) == (0.3, 1)
    assert list(settings.backends) == ["z", "My-Index", "a"]
    assert settings.backends["My-Index"].url.reveal() == "http://other"


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("INDEX", "2025", "2025"),
        ("INDEX", "${NAME}", "${NAME}"),
        ("INDEX", "", "2024"),
        ("FIELDS", '["x", "y"]', ["x", "y"]),
        ("FIELDS__1", "c", ["a", "c"]),
        ("TEMPLATE__PAGESIZE", "7", {"pageSize": 7}),
    ],
)
def test_an_override_takes_the_type_of_its_setting(backend, monkeypatch, key, text, expected):
    monkeypatch.setenv(f"SEARCH_BROKER_BACKENDS__MAIN__{key}", text)
    main = backend("index: 2024\nfields: [a, b]\ntemplate: {pageSize: 5}")
    assert getattr(main, key.split("__")[0].lower()) == expected


def test_an_override_can_add_a_header(backend, monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__MAIN__HEADERS__X_API_KEY", "key\n")
    assert backend().headers["x-api-key"].get_secret_value() == "key"


def test_an_override_does_not_spread_through_an_alias(load, monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__A__WEIGHT", "2")
    settings = load("backends: {a: &a {type: engine, url: 'http://a'}, b: *a}")
    assert [backend.weight for backend in settings.backends.values()] == [2, 1]


def test_overrides_also_apply_to_settings_built_in_code(monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_DEPTH", "7")
    assert BrokerSettings(backends={"a": {"type": "http", "url": "http://a"}}).depth == 7


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("TIMEOUT", 'timeout = "5": should be a duration'),
        ("BACKENDS__MAIN__WIEGHT", "backends.main.wieght: unknown key. Did you mean 'weight'?"),
        ("BACKENDS__MIAN__WEIGHT", "backends.mian.type: is missing. Did you mean 'main'"),
    ],
)
def test_a_bad_override_is_named(refusal, monkeypatch, name, message):
    monkeypatch.setenv(f"SEARCH_BROKER_{name}", "5")
    assert refusal().startswith(f"environment variable SEARCH_BROKER_{name}: {message}")


def test_unrelated_variables_are_harmless(load, monkeypatch):
    for name in ("CONFIG", "PORT", "SERVICE_HOST", "PORT_80_TCP_ADDR", ""):
        monkeypatch.setenv(f"SEARCH_BROKER_{name}", "tcp://localhost:80")
    monkeypatch.setenv("TIMEOUT", "5")
    assert load().timeout == 2
