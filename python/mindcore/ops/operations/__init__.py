"""Class-style operators, in MindSpore's groups. `primitive.operator` makes each of a function."""

from mindcore.ops.custom.operator import *
from mindcore.ops.operations.array_ops import *
from mindcore.ops.operations.comm_ops import *
from mindcore.ops.operations.debug_ops import *
from mindcore.ops.operations.image_ops import *
from mindcore.ops.operations.linalg_ops import *
from mindcore.ops.operations.math_ops import *
from mindcore.ops.operations.nn_ops import *
from mindcore.ops.operations.optimizer_ops import *
from mindcore.ops.operations.other_ops import *
from mindcore.ops.operations.random_ops import *
from mindcore.ops.operations.window_ops import *
