"""Results as Markdown, ready for the docs."""

import os
import platform


def print_heading(workload):
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    print(f"{workload}\nPython {platform.python_version()}, {machine}\n", flush=True)


def print_table(header, rows):
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
