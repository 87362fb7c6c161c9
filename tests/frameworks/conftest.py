from pathlib import Path

HERE = Path(__file__).parent


def pytest_ignore_collect(config):
    named = (config.invocation_params.dir / arg.partition("::")[0] for arg in config.args)
    return None if any(path.resolve().is_relative_to(HERE) for path in named) else True
