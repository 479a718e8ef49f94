"""One row for each native op, with samples, bad calls and a reference in NumPy."""

from mindcore.selftest.op_table import (
    contractions,
    elementwise,
    linear_algebra,
    networks,
    structure,
)

ALL_ROWS = {
    row.name: row
    for module in (elementwise, structure, networks, contractions, linear_algebra)
    for row in module.ROWS
}
