"""Each rank trains on half of each batch, on MN-Core."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "python" / "rank_programs"))

import cases
import small_training as small

import mindcore
from mindcore import Tensor, nn

STEPS = 6


def train(rank, size, wrap):
    net = small.network()
    with_loss = nn.WithLossCell(net, nn.CrossEntropyLoss())
    step = wrap(nn.TrainOneStepCell(with_loss, nn.Adam(net.trainable_params(), 0.02)))
    for start in range(0, STEPS * small.BATCH, small.BATCH):
        rows = slice(start + rank, start + small.BATCH, size)
        loss = step(Tensor(small.INPUTS[rows]), Tensor(small.LABELS[rows]))
    return small.values(net), loss.device


def case_training(rank, size):
    expected, _ = train(0, 1, lambda step: step)
    mindcore.set_context(device_target="MN-Core", device_config={"codegen_dir": sys.argv[1]})
    small.together()
    found, device = train(rank, size, lambda step: mindcore.jit(step, fullgraph=True))
    assert device == "MN-Core:0"
    small.assert_close(found, expected)
    # The gradients' all-reduce cuts the step in two, and the ranks share both parts.
    assert len(list(Path(sys.argv[1]).glob("mncore/*/step.py"))) == 2


cases.run(globals(), *cases.start())
