"""Fine-tunes a language model on a text, by default mindcore's manual.

It needs: pip install 'mindcore[hub]'
"""

import argparse
from pathlib import Path

import numpy as np
from tqdm import trange

import mindcore
from mindcore import Tensor, hub, nn, ops

MANUAL = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
LENGTH = 64  # tokens in a row
HELD_OUT = 4  # rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="*", type=Path, default=MANUAL, help="UTF-8 files")
    parser.add_argument("--model", default="openai-community/gpt2", help="a name or a folder")
    parser.add_argument("--steps", type=int, default=50, help="(default: 50)")
    parser.add_argument("--batch-size", type=int, default=4, help="(default: 4)")
    parser.add_argument("--save", metavar="FILE.ckpt", help="where to put the tuned weights")
    parser.add_argument("--device", default="CPU")
    arguments = parser.parse_args()
    mindcore.set_context(device_target=arguments.device)
    mindcore.set_seed(0)
    random = np.random.default_rng(0)

    text = "\n".join(path.read_text(encoding="utf-8") for path in arguments.texts)
    ids = hub.load_tokenizer(arguments.model).encode(text).ids
    if len(ids) < (least := (HELD_OUT + 1) * LENGTH):
        parser.error(f"the text has {len(ids)} tokens, and needs at least {least}")
    rows = random.permutation(np.reshape(ids[: len(ids) // LENGTH * LENGTH], (-1, LENGTH)))
    held_out, training = Tensor(rows[:HELD_OUT]), rows[HELD_OUT:]

    model = hub.load(arguments.model)
    optimizer = nn.AdamWeightDecay(model.trainable_params(), learning_rate=5e-5)

    def next_token_loss(batch: Tensor) -> Tensor:
        logits = model(batch[:, :-1])
        return ops.cross_entropy(logits.reshape(-1, logits.shape[-1]), batch[:, 1:].reshape(-1))

    @mindcore.jit
    def train_step(batch: Tensor) -> Tensor:
        loss, gradients = mindcore.value_and_grad(next_token_loss, None, optimizer.parameters)(
            batch
        )
        optimizer(gradients)
        return loss

    print(f"Held-out loss before: {next_token_loss(held_out).item():.3f}")
    model.set_train()
    for _ in (progress := trange(arguments.steps)):
        loss = train_step(Tensor(random.choice(training, arguments.batch_size)))
        progress.set_postfix(loss=loss.item())
    model.set_train(False)
    print(f"Held-out loss after: {next_token_loss(held_out).item():.3f}")
    if arguments.save:
        mindcore.save_checkpoint(model, arguments.save)


if __name__ == "__main__":
    main()
