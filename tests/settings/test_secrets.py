import pytest

SECRET = "hunter2"


def test_secrets_are_collected_but_never_printed(load):
    settings = load(
        url="http://ann:hunter%31@localhost?key=hunter2",
        main="""
            login: {username: ann, password: hunter3}
            headers: {authorization: "Bearer hunter4\\n", empty: ""}
            replicas: ["http://ann:hunter5@localhost"]
        """,
    )
    assert settings.secrets() >= {"hunter%31", "Bearer hunter4"}
    assert settings.secrets() >= {f"hunter{n}" for n in range(1, 6)}
    assert not settings.secrets() & {"", "ann"}
    for printed in (repr(settings), str(settings.model_dump()), settings.model_dump_json()):
        assert "hunter" not in printed
        assert "localhost" in printed


@pytest.mark.parametrize(
    "line",
    [
        "pasword: hunter2",
        "login: ann:hunter2",
        "login: {username: ann, password:hunter2}",
        "login: {username: ann, password hunter2}",
        "login: {username: ann, password: [hunter2]}",
        "login: {username: ann, password: hunter2, password: hunter2}",
        "headers: Bearer hunter2",
        "headers: [hunter2]",
        "headers: {authorization:hunter2}",
        "headers: {authorization: hunter2é}",
        "template: hunter2",
        "replicas: ann:hunter2@localhost",
        "replicas: [http://ann:hunter2/x@localhost]",
        "replicas: http://ann:hunter2",
        "replicas: localhost?key=hunter2",
        "replicas: ${SECRET}",
        "weight: http://ann:hunter2@localhost",
        'client_key: "-----BEGIN PRIVATE KEY-----hunter2"',
        'index: "hunter2',
        "index: hunter2: x",
        "index: *hunter2",
        "index: !hunter2",
        "index: @hunter2",
        "index: ${hunter2 x}",
    ],
)
def test_a_mistake_near_a_secret_does_not_show_it(refusal, monkeypatch, line):
    monkeypatch.setenv("SECRET", SECRET)
    assert SECRET not in refusal(main=line)


def test_nor_does_an_override(refusal, monkeypatch):
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__MAIN__URL", SECRET)
    monkeypatch.setenv("SEARCH_BROKER_BACKENDS__MAIN__PASWORD", SECRET)
    assert SECRET not in refusal()


@pytest.mark.parametrize("text", ["hunter2", "backends: hunter2", "backends: {a: hunter2}"])
def test_nor_does_a_value_in_place_of_a_section(refusal, text):
    assert SECRET not in refusal(text)


def test_a_url_without_secrets_is_shown(refusal):
    assert 'url = "localhost:9200": should be a URL' in refusal(url="localhost:9200")
