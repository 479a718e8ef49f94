"""The samples of the docs that need an extra or a download."""

import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "python"))

import manual

# build.sh names one with nothing but the extras, whose versions no other framework holds back.
PYTHON = os.environ.get("MINDCORE_EXTRAS_PYTHON", sys.executable)


@pytest.mark.parametrize("page", manual.PAGES_WITH_EXTRAS)
def test_the_samples_run(page, tmp_path):
    manual.run(manual.program_of(page), tmp_path, PYTHON)


def test_the_newest_tokenizers_give_the_ids_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    text, program = "Ça va, 世界?  Twice", "from mindcore import hub\n"
    for name in "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased":
        ids = transformers.AutoTokenizer.from_pretrained(name)(text).input_ids
        program += f"print(hub.load_tokenizer({name!r}).encode({text!r}).ids)  # {ids}\n"
    manual.run(program, tmp_path, PYTHON)
