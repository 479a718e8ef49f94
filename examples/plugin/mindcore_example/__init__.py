"""Where the libraries are. mindcore imports this module, so it should stay light."""

from pathlib import Path

DEVICE = Path(__file__).with_name("libdevice.so")
CPU_KERNELS = Path(__file__).with_name("libcpu_kernels.so")
