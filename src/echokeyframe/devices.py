"""Chooses where a network runs, without importing torch on a machine that has no GPU."""

import shutil
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError

# NVIDIA's driver, the GPU under WSL, and AMD's ROCm.
_GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def choose_device(name: str | None = None, local_rank: int = 0) -> str:
    """A device as torch names it.

    Args:
        name: such as `cpu`, `cuda`, `cuda:1`, `mps`, or a GPU's number. None takes a CUDA GPU if there is one.
        local_rank: this process's number on its machine, which spreads processes over the GPUs.

    Raises:
        EchoKeyframeError: this machine has no such device.
    """
    if name in ("cpu", "-1") or (name is None and not _may_have_gpu()):
        return "cpu"
    import torch

    if name is None:
        return f"cuda:{local_rank % torch.cuda.device_count()}" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(f"cuda:{name}" if name.isdigit() else name)
    except RuntimeError:
        raise EchoKeyframeError(f"'{name}' is not a device. Use cpu, cuda, cuda:0 or mps.") from None
    if device.type == "cpu":
        return "cpu"
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if accelerator and accelerator.type == device.type else 0
    if (device.index or 0) >= count:
        found = f"only {count}, numbered from 0" if count else "none"
        raise EchoKeyframeError(f"device '{name}' needs a {device.type} GPU, and torch finds {found}. Use cpu.")
    return str(device)


def _may_have_gpu() -> bool:
    return any(Path(file).exists() for file in _GPU_DRIVER_FILES) or shutil.which("nvidia-smi") is not None
