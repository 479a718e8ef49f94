"""`python -m mindcore check --full`, and that it notices what is wrong."""

import dataclasses
import sys

import numpy as np
import pytest

import mindcore
from mindcore import _C, __main__
from mindcore.selftest import models, report
from mindcore.selftest.comparing import difference
from mindcore.selftest.op_table import ALL_ROWS
from mindcore.selftest.op_table.row import Bad, Sample


@pytest.fixture
def check(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["mindcore", "check", *line.split()])
        status = __main__.main()
        return status, "".join(capsys.readouterr())

    monkeypatch.setattr("faulthandler.enable", lambda: None)  # A capture has no descriptor.
    target = mindcore.get_context("device_target")
    yield run
    mindcore.set_context(device_target=target)


def test_the_cpu_passes(check):
    status, text = check("--device CPU --full --ops exp gather conv --dtypes float32 int32")
    assert status == 0, text
    assert "  exp: ok\n  gather: ok\n  conv: ok\n8 passed, 0 lacking, 0 failed" in text
    for name in ("cnn, eager", "cnn, compiled", "transformer, eager", "transformer, compiled"):
        (line,) = (x for x in text.splitlines() if x.startswith(f"  {name} on CPU: "))
        *losses, verdict = line.split()[4:]
        assert (len(losses), verdict) == (5, "ok")
        assert float(losses[-1]) < float(losses[0])
    assert text.endswith("CPU passes\n")


def test_each_kind_of_fault_is_reported(check, monkeypatch):
    def change(name, **fields):
        monkeypatch.setitem(ALL_ROWS, name, dataclasses.replace(ALL_ROWS[name], **fields))

    def reads_a_value(x, sin=_C.ops.sin):
        x.asnumpy()
        return sin(x)

    change("exp", reference=lambda x: np.exp(x) * 1.001)
    change("gather", errors=[Bad(Sample((4,), np.array([3]), axis=0, wrap=True), IndexError, "")])
    monkeypatch.setattr(_C.ops, "sin", reads_a_value)
    monkeypatch.setattr(report, "_check_training", lambda _: True)
    status, text = check("--device CPU --full --ops exp gather sin --dtypes float32")
    assert status == 1
    assert "float32, compiled, dense inputs [()]: the relative error is 1.0e-03, above" in text
    assert "float32, eager, an index out of range: it raises no IndexError" in text
    assert "sin: FAILED\n    float32, compiled, dense inputs [()]: JitFallbackWarning" in text
    assert "1 passed, 0 lacking, 5 failed" in text
    assert text.endswith("CPU FAILS\n")


def test_losses_that_differ_are_reported(check, monkeypatch):
    rates = iter([0.03, 0.03, 0.04])

    def cnn(usual=models.cnn):
        net, _, x = usual()
        return net, mindcore.nn.SGD(net.trainable_params(), next(rates)), x

    monkeypatch.setattr(models, "cnn", cnn)
    status, text = check("--device CPU --full --ops neg --dtypes int8")
    assert status == 1
    (line,) = (x for x in text.splitlines() if "FAILED: the relative error" in x)
    assert line.startswith("  cnn, compiled")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--full", "--full needs --device"),
        ("--device CPU --ops add", "need --full"),
        ("--device CPU --full --ops plus", "no 'plus'; the choice is abs"),
        ("--device CPU --full --dtypes half", "no 'half'; the choice is bool"),
    ],
)
def test_bad_arguments_are_refused(check, line, message):
    status, text = check(line)
    assert status == 2
    assert message in text


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        ([1.0, np.nan, np.inf], [1.0, np.nan, np.inf], None),
        ([1.0, np.nan], [1.0, 2.0], "the relative error is nan, above 1e-12"),
        ([1.0, 2.0], [1.0, np.nan], "it has 2.0 for nan (1 such)"),
        ([np.inf], [-np.inf], "it has inf for -inf (1 such)"),
        ([1e-30], [0.0], "the relative error is inf, above 1e-12"),
        (3, 4, "it has 3 for 4 (1 such)"),
        ([1], [1.0], "it is int64(1,), not float64(1,)"),
        ([[1]], [1], "it is int64(1, 1), not int64(1,)"),
    ],
)
def test_what_counts_as_a_difference(actual, expected, message):
    assert difference(actual, expected) == message
