"""Asserts that two results are the same."""

from mindcore.selftest.comparing import difference


def assert_same(actual, expected, tolerance=None):
    found = difference(actual, expected, tolerance)
    assert found is None, f"{found}:\n{actual}\nis not\n{expected}"
