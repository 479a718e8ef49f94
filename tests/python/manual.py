"""Runs the Python samples of the README and the docs.

The samples of a page make up one program, in their order. A comment after a `print` is the line
that it prints.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]

# They need an extra or a download, so tests/external/test_manual_with_extras.py runs them.
PAGES_WITH_EXTRAS = ["docs/armour.md", "docs/hub.md", "docs/onnx.md"]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def samples(page, language="python"):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text_of(page), re.DOTALL | re.MULTILINE)


def program_of(page):
    return "\n".join(samples(page))


def assert_prints_as_stated(program, output):
    lines = iter(output.splitlines())
    for stated in re.findall(r"^ *print\(.*\)  # (.*)$", program, re.MULTILINE):
        assert stated in lines, f"the line {stated!r} is not in its place in:\n{output}"


def run(program, folder, python=sys.executable):
    """What it prints, in a new process in which a warning, as of a jit fallback, is an error."""
    assert program
    script = Path(folder, "sample.py")
    script.write_text(program, encoding="utf-8")
    command = [python, "-W", "error::UserWarning", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert_prints_as_stated(program, done.stdout)
    return done.stdout
