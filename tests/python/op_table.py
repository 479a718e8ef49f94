"""The rows of the operator table that the device under test must pass."""

import os

from mindcore.selftest.op_table import ALL_ROWS

ON_CPU = os.environ.get("MINDCORE_TEST_DEVICE", "CPU") == "CPU"
ROWS = {name: row for name, row in ALL_ROWS.items() if ON_CPU or not row.needs_cpu}
