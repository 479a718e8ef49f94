"""The samples of the docs that need an extra or a download."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))

import manual


@pytest.mark.parametrize("page", manual.PAGES_WITH_EXTRAS)
def test_the_samples_run(page, tmp_path):
    manual.run(manual.program_of(page), tmp_path)
