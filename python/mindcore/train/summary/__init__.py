"""Training logs that TensorBoard reads."""

from mindcore.train.summary.collector import SummaryCollector
from mindcore.train.summary.summary_record import SummaryRecord

__all__ = ["SummaryCollector", "SummaryRecord"]
