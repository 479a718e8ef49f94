"""The README and the docs: their samples run, and what they point to exists."""

import hashlib
import re

import manual
import pytest
from manual import PAGES, ROOT, program_of, samples, text_of
from mpi_helpers import mpirun, needs_mpi

# These have a test of their own, below or beside the doubles of their devices.
PAGES_APART = [
    "README.md",
    "docs/custom.md",
    "docs/device-api.md",
    "docs/devices.md",
    "docs/insight.md",
    "docs/parallel.md",
    *manual.PAGES_WITH_EXTRAS,
]


@pytest.mark.parametrize("page", [x for x in PAGES if samples(x) and x not in PAGES_APART])
def test_the_samples_run(page, tmp_path):
    manual.run(program_of(page), tmp_path)


def test_the_readme_program_learns(tmp_path):
    assert float(manual.run(program_of("README.md"), tmp_path)) < 0.05


def test_the_custom_kernel(tmp_path):
    (source,) = samples("docs/custom.md", "cpp")
    (tmp_path / "cube.cc").write_text(source)
    manual.run(program_of("docs/custom.md"), tmp_path)


def test_the_table_of_layers_and_the_lineage(tmp_path):
    table = manual.run(program_of("docs/insight.md"), tmp_path)
    assert f"```\n{table}```" in text_of("docs/insight.md")
    digest = hashlib.sha256((tmp_path / "net.ckpt").read_bytes()).hexdigest()
    assert digest.encode() in next((tmp_path / "logs/own").iterdir()).read_bytes()


def test_registering_a_back_end(tmp_path):
    before = f"""
import sys
sys.path.append({str(ROOT / "tests/mncore")!r})
import mindcore, replaying
back_end = replaying.Replaying(mindcore.Tensor(0))
MyBackEnd = lambda: back_end
"""
    after = "print(mindcore.jit(abs)(mindcore.Tensor(-2)), back_end.counts['runs'])  # 2 1\n"
    manual.run(before + program_of("docs/device-api.md") + after, tmp_path)


@needs_mpi
def test_the_samples_for_several_ranks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "sample.py").write_text(program_of("docs/parallel.md"))
    job = mpirun(4, script)
    assert job.returncode == 0, job.stdout
    assert [path.suffix for path in (tmp_path / "checkpoints").iterdir()] == [".ckpt"]


def test_each_sample_for_another_device_has_its_test():
    """They are in tests/gpu/on_device and tests/external/mncore."""
    assert re.findall(r'device_target="(.*?)"', program_of("docs/devices.md")) == ["GPU", "MN-Core"]
    assert len(samples("docs/devices.md")) == 2


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("print(1)  # 2", "'2' is not in its place"),
        ("print(2)  # 1\nprint(1)  # 2", "'2' is not in its place"),
        ("import warnings\nwarnings.warn('eagerly')", "UserWarning: eagerly"),
    ],
)
def test_a_wrong_sample_fails(program, message, tmp_path):
    with pytest.raises(AssertionError, match=message):
        manual.run(program, tmp_path)


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_in(path):
    headings = re.findall(r"^#+ (.*)$", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_paths_lead_somewhere(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors_in(target), f"{file}#{anchor}"
    folders = "benchmarks|ccsrc|device|examples|mindcore|ops|python|scripts|tests"
    named = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.]*\w(?![\w*{{])", text_of(page))
    in_the_wheel = "mindcore/plugins", "mindcore/include"
    assert [x for x in named if not ((ROOT / x).exists() or x.startswith(in_the_wheel))] == []


def test_the_readme_lists_every_page():
    assert {*re.findall(r"\[(docs/.*?)\]", text_of("README.md"))} == {*PAGES} - {"README.md"}
