"""`python -m benchmarks NAME --help` describes a scenario, and without `--help` runs it."""

import ast
import sys
from importlib import import_module
from pathlib import Path


def scenarios():
    """Each name's module and summary. A scenario is NAME.py or NAME/scenario.py with a `main`.

    They are read and not imported, since some need packages that others do not.
    """
    here, found = Path(__file__).parent, {}
    for file in (*here.glob("[a-z]*.py"), *here.glob("*/scenario.py")):
        tree, parts = ast.parse(file.read_bytes()), file.relative_to(here).with_suffix("").parts
        if any(getattr(node, "name", None) == "main" for node in tree.body):
            summary = ast.get_docstring(tree).partition("\n")[0]
            found[parts[0]] = ".".join(("benchmarks", *parts)), summary
    return dict(sorted(found.items()))


def run(name=None, *arguments):
    known = scenarios()
    if name in known:
        sys.argv = [f"benchmarks {name}", *arguments]
        return import_module(known[name][0]).main()
    listing = "\n".join(f"  {each:<11}{summary}" for each, (_, summary) in known.items())
    if name not in (None, "-h", "--help"):
        return f"No scenario is called {name!r}. There are:\n{listing}"
    return print(f"{__doc__}\n\n{listing}")


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
