"""One row for each native op. The rows drive every test in test_op_table.py, on any device."""

from op_table import elementwise, networks, structure

ROWS = {row.name: row for module in (elementwise, structure, networks) for row in module.ROWS}
