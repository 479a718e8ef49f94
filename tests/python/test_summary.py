"""SummaryRecord. tests/external/test_tensorboard.py gives such files to TensorBoard."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mindcore import SummaryRecord, Tensor
from mindcore.common import proto_text
from mindcore.train.summary import events

STORED = Path(__file__).parent / "data/summary_v2.tfevents"


def read(path):
    data, found = Path(path).read_bytes(), []
    while data:
        end = 12 + struct.unpack("<Q", data[:8])[0]
        assert data[8:12] == events.checksum(data[:8])
        assert data[end : end + 4] == events.checksum(data[12:end])
        found.append(proto_text.parse_message(events._SOURCE, "Event", data[12:end]))
        data = data[end + 4 :]
    return found


def write_sample(folder):
    with SummaryRecord(folder) as record:
        record.add_value("scalar", "loss é", Tensor(0.0))
        record.add_value("histogram", "weights", Tensor([1.0, 2, 2, 4, np.nan]))
        record.add_value("image", "input", Tensor([[[[0.0, 0.5, 1]]]]))
        assert record.record(7)
    return record.log_dir


def test_what_is_written_equals_the_stored_file(tmp_path):
    def contents(path):
        header, event = read(path)
        scalar, histogram, image = event.summary.values
        pixels = np.asarray(Image.open(io.BytesIO(image.image.png))).tolist()
        return header.file_version, event.step, scalar, histogram, image.tag, pixels

    written = contents(path := write_sample(tmp_path / "new folder"))
    assert written == contents(STORED)
    assert "tfevents" in Path(path).name
    histogram = written[3].histogram
    assert (histogram.min, histogram.max, histogram.sum, sum(histogram.counts)) == (1, 4, 9, 4)
    assert written[-1] == [[0, 128, 255]]


def test_records_are_readable_at_once_and_stop_at_the_limit(tmp_path):
    with SummaryRecord(tmp_path, max_file_size=120) as record:
        record.add_value("scalar", "loss", 1.5)
        record.add_value("histogram", "same", Tensor([2, 2]))
        record.record(1, plugin_filter=lambda plugin: plugin == "scalar")
        assert [x.scalar for x in read(record.log_dir)[1].summary.values] == [1.5]
        record.add_value("histogram", "same", Tensor([2, 2]))
        with pytest.warns(UserWarning, match="max_file_size"):
            assert not record.record(2)
    assert len(read(record.log_dir)) == 2
    with pytest.raises(RuntimeError, match="closed"):
        record.record(3)


@pytest.mark.parametrize(
    ("plugin", "value", "pattern"),
    [
        ("scalar", [1.0, 2], "one element"),
        ("image", [[1.0]], "N, 1 or 3, H, W"),
        ("histogram", [np.inf], "no finite"),
        ("tensor", 1.0, "plugin must be one of"),
    ],
)
def test_bad_values(tmp_path, plugin, value, pattern):
    with SummaryRecord(tmp_path) as record, pytest.raises(ValueError, match=pattern):
        record.add_value(plugin, "name", Tensor(value))
