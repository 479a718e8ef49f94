"""Continues a text with a pretrained language model. It needs: pip install 'mindcore[hub]'"""

import argparse

import mindcore
from mindcore import hub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add (default: 40)")
    parser.add_argument("--greedy", action="store_true", help="always take the likeliest token")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="CPU")
    arguments = parser.parse_args()
    mindcore.set_context(device_target=arguments.device)
    mindcore.set_seed(arguments.seed)

    model, tokenizer = hub.load(arguments.model), hub.load_tokenizer(arguments.model)
    sampling = {} if arguments.greedy else {"do_sample": True, "temperature": 0.8, "top_k": 50}
    ids = model.generate([tokenizer.encode(arguments.prompt).ids], arguments.tokens, **sampling)
    print(tokenizer.decode(ids[0].tolist()))


if __name__ == "__main__":
    main()
