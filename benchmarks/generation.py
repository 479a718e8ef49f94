"""Compares greedy generation with the transformers library's, in float32 on the CPU.

It fails if the tokens differ, or under 1.5 times that library's tokens per second.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

PROMPT = list(range(1000, 1016))
LOWEST_RATIO = 1.5

Generate = Callable[[], list[int]]


def with_mindcore(name: str, tokens: int) -> Generate:
    from mindcore import hub

    model = hub.load(name)

    def generate() -> list[int]:
        return model.generate([PROMPT], tokens, eos_token_id=())[0].tolist()

    return generate


def with_transformers(name: str, tokens: int) -> Generate:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    ids = torch.tensor([PROMPT])
    options = {"attention_mask": torch.ones_like(ids), "max_new_tokens": tokens, "do_sample": False}

    def generate() -> list[int]:
        return model.generate(ids, **options)[0].tolist()

    return generate


LIBRARIES = {"mindcore": with_mindcore, "transformers": with_transformers}


def measure(generate: Generate, rounds: int) -> tuple[list[int], float]:
    """The text, and the median of new tokens per second. Reading the prompt counts as time."""
    text, rates = generate(), []  # The first call compiles.
    for _ in range(rounds):
        start = time.perf_counter()
        count = len(generate()) - len(PROMPT)
        rates.append(count / (time.perf_counter() - start))
    return text, statistics.median(rates)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=100, help="new ones (default: 100)")
    parser.add_argument("--rounds", type=int, default=5, help="(default: 5)")
    parser.add_argument("--only", choices=LIBRARIES, help="print one library's result as JSON")
    arguments = parser.parse_args()
    if min(arguments.tokens, arguments.rounds) < 1:
        parser.error("--tokens and --rounds must be at least 1")
    if arguments.only:
        generate = LIBRARIES[arguments.only](arguments.model, arguments.tokens)
        print(json.dumps(measure(generate, arguments.rounds)))
        return 0

    results = []
    for library in LIBRARIES:  # A process each, so that their thread pools do not compete.
        command = [sys.executable, __file__, *sys.argv[1:], "--only", library]
        results.append(json.loads(subprocess.check_output(command).splitlines()[-1]))
        print(f"{library:>12} {results[-1][1]:8.1f} tokens/s")
    (our_text, our_rate), (their_text, their_rate) = results
    verdict = "are the same" if our_text == their_text else "differ"
    print(f"The tokens {verdict}. The ratio is {our_rate / their_rate:.2f}; {LOWEST_RATIO} passes.")
    return 0 if our_text == their_text and our_rate >= LOWEST_RATIO * their_rate else 1


if __name__ == "__main__":
    sys.exit(main())
