import re


def set_required_variables(text, monkeypatch):
    """Give a value to each `${NAME}` in some YAML that has no default."""
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "https://localhost" if name.endswith("URL") else "a-long-test-key")
