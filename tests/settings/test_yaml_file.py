import pytest

from search_broker.model.errors import ConfigError
from search_broker.settings.load import load_file

FILE = "backends:\n  main:\n    type: engine\n    url: http://localhost\n    index: café\n"


@pytest.mark.parametrize(
    "source",
    [
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("\n", "\r\n").encode(),
        f"---\n{FILE}...\n".encode(),
        FILE.rstrip().encode(),
    ],
)
def test_as_editors_save_it(load, source):
    assert load(source).backends["main"].index == "café"


@pytest.mark.parametrize(
    "text",
    ["2024", "007", "0123", "no", "True", "1.10", "1e3", "+1", "12:30", "2024-01-31", "0x1F"],
)
def test_a_text_setting_keeps_what_was_typed(backend, text):
    main = backend(f"""
        index: {text}
        fields: [{text}]
        login: {{username: ann, password: {text}}}
        headers: {{version: {text}}}
    """)
    assert (main.index, main.fields) == (text, [text])
    assert main.login.password.get_secret_value() == text
    assert main.headers["version"].get_secret_value() == text


def test_templates_are_typed_as_json_is(backend):
    template = backend(
        'template: {a: 5, b: 1e-3, c: true, d: null, e: "5", f: no, g: 007, h: !!str 5, 1: {query}}'
    ).template
    assert repr(list(template.values())) == repr(
        [5, 0.001, True, None, "5", "no", "007", "5", {"query": None}]
    )
    assert "1" in template


def test_a_boolean_setting_takes_yes_and_no(backend):
    assert backend("verify_tls: no").verify_tls is False


def test_a_section_may_be_empty(load):
    settings = load(f"fusion:\nembedders:\n{FILE}    headers:\n      # a: b\n")
    assert (settings.fusion.k, settings.embedders) == (60, {})
    assert settings.backends["main"].headers == {}


@pytest.mark.parametrize("text", ["", "\n", "# nothing yet\n", "---\n", "backends:\n"])
def test_an_empty_file_lacks_backends(refusal, text):
    assert "backends: is missing" in refusal(text)


def test_anchors_and_merge_keys(load):
    backends = load("""
        x-engine: &engine {type: engine, url: "http://localhost", index: 2024}
        x-heavy: &heavy {weight: 3, index: other}
        backends:
          a: *engine
          b:
            weight: 2
            <<: [*engine, *heavy]
    """).backends
    assert [(b.index, b.weight) for b in backends.values()] == [("2024", 1), ("2024", 2)]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("index:\tdocs", "tab"),
        ("index: a: b", "quote any value"),
        ("login: {password: ${KEY}}", 'needs quotes: "${NAME}"'),
        ("index: *", "quote"),
        ("```", "Markdown fence"),
        ('path: "C:\\data"', "single quotes"),
        ("index:docs\nweight: 1", "space after the colon"),
        ("template: {q: {{query}}}", 'quote a value such as "{{query}}"'),
        ("index: !!python/name:os.getcwd ''", "tags are not supported"),
        ("<<: docs", "takes a mapping"),
        ("index: \x00", "control characters"),
        ("url: http://other", "duplicate key, first set on line 4"),
    ],
)
def test_a_slip_is_placed_and_explained(refusal, line, advice):
    message = refusal(main=line)
    assert message.startswith("broker.yaml:5: ")
    assert advice in message


def test_indenting_with_tabs_is_explained(refusal):
    assert refusal(FILE.replace("  ", "\t")) == (
        "broker.yaml:2: invalid YAML at column 1: YAML does not allow a tab here: use spaces"
    )


def test_a_pasted_no_break_space_is_explained(refusal):
    assert "no-break space" in refusal(FILE.replace("type: ", "type:\xa0"))


def test_another_encoding_is_refused(refusal):
    assert refusal(FILE.encode("latin-1")).startswith("broker.yaml:5: the file should be UTF-8")


def bomb(shape):
    levels = (f"a{n}: &a{n} " + shape.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 20))
    return "a0: &a0 {x: 1}\n" + "\n".join(levels)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        pytest.param(bomb("[{}]"), "values", id="aliases"),
        pytest.param(bomb("{{<<: [{}]}}"), "values", id="merges"),
        pytest.param("a: &a [*a]", "contains itself", id="cycle"),
        pytest.param("a: &a {<<: *a}", "contains itself", id="merged cycle"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param("#" * 1_000_000, "too large", id="huge"),
    ],
)
def test_runaway_files_are_refused(refusal, text, complaint):
    assert complaint in refusal(text)


@pytest.mark.parametrize("name", ["absent.yaml", "absent/broker.yaml", "."])
def test_an_unreadable_path_is_named(tmp_path, name):
    with pytest.raises(ConfigError, match="cannot be read") as caught:
        load_file(tmp_path / name)
    assert str(tmp_path / name) in str(caught.value)
