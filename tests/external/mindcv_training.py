"""Runs mindcv's optimizers, schedulers and losses, on whichever framework `import mindspore` gives.

    python mindcv_training.py FILE MODE...

It pickles, for each mode ("eager" or "graph") and case, a dict of arrays or an error's text.
"""

import pickle
import sys
import traceback
from pathlib import Path

import numpy as np

OPTIMIZERS = ["sgd", "momentum", "nesterov", "adam", "adamw", "lion", "nadam", "adan", "rmsprop"]
OPTIMIZERS += ["adagrad", "lamb"]
SCHEDULERS = ["constant", "cosine_decay", "one_cycle", "cyclic", "exponential_decay"]
SCHEDULERS += ["polynomial_decay", "step_decay", "multi_step_decay"]
LOSSES = ["ce", "bce", "asl_single_label", "asl_multi_label", "jsd"]
STEPS = 4


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def train(ms, mindcv, opt, scheduler=None, **options):
    """The weights and the optimizer's state after a few steps."""
    net = ms.nn.Dense(4, 3, ms.Tensor(normal(3, 4)), ms.Tensor(normal(3)))
    rate = 0.05
    if scheduler:
        rate = mindcv.scheduler.create_scheduler(
            2, scheduler, rate, warmup_epochs=0, decay_epochs=1, milestones=[1], num_epochs=3
        )
    optimizer = mindcv.optim.create_optimizer(net, opt, rate, 0.1, **options)
    loss = mindcv.loss.create_loss("ce", label_smoothing=0.1)
    labels = np.arange(6, dtype=np.int32) % 3
    if opt == "adan":  # It asks if a gradient sums to 0.0, which under softmax rounding decides.
        loss, labels = ms.nn.MSELoss(), normal(6, 3)
    step = ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, loss), optimizer).set_train()
    for seed in range(STEPS):
        step(ms.Tensor(normal(6, 4, seed=seed)), ms.Tensor(labels))
    return {x.name: x.asnumpy() for x in optimizer.get_parameters()}


def differentiate(ms, mindcv, name):
    loss = mindcv.loss.create_loss(name, label_smoothing=0.1)
    labels = np.arange(6, dtype=np.int32) % 4
    labels = np.eye(4, dtype=np.float32)[labels] if name == "asl_multi_label" else labels
    value, gradient = ms.value_and_grad(loss)(ms.Tensor(normal(6, 4)), ms.Tensor(labels))
    return {"loss": value.asnumpy(), "gradient": gradient.asnumpy()}


def case(function, *args, **options):
    return lambda ms, mindcv: function(ms, mindcv, *args, **options)


CASES = {
    **{name: case(train, name) for name in OPTIMIZERS},
    **{
        f"{name} with a schedule": case(
            train, name, "cosine_decay", weight_decay_filter="norm_and_bias"
        )
        for name in ("adamw", "lion", "nadam", "adan")
    },
    "adamw with layer decay": case(train, "adamw", "step_decay", layer_decay=0.5),
    "adamw with clipping": case(train, "adamw", weight_decay_filter="auto", clip=True),
    **{name: case(train, "sgd", name) for name in SCHEDULERS},
    **{name: case(differentiate, name) for name in LOSSES},
}


def main(file, *modes):
    import mindcv
    import mindspore as ms

    results = {}
    for mode in modes:
        ms.set_context(mode=ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE)
        for name, run in CASES.items():
            try:
                results[mode, name] = run(ms, mindcv)
            except Exception:  # One case must not hide the others.
                results[mode, name] = traceback.format_exc()
    Path(file).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
