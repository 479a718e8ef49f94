"""Functions and class-style operators, with the names and the arguments of `mindspore.ops`."""

from mindcore.ops import functional as functional
from mindcore.ops.composite import *
from mindcore.ops.custom.registration import *
from mindcore.ops.function import *
from mindcore.ops.operations import *
from mindcore.ops.primitive import *
