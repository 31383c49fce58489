"""Where a network trains: on one device that works, in this process."""

import logging
import warnings
from functools import cache
from typing import Any

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from windexp.errors import WindexpError

log = logging.getLogger(__name__)


def device_arguments(setting: str) -> dict[str, Any]:
    """Those of Lightning's `Trainer`, for a value of `model.accelerator`."""
    accelerator = _accelerator(setting)
    return {
        "accelerator": accelerator,
        "devices": 1,
        "deterministic": "warn" if accelerator == "cuda" else None,
        # Otherwise Lightning takes the tasks of a SLURM job for the processes of one distributed fit.
        "plugins": [LightningEnvironment()],
    }


@cache  # so that a sweep tries the GPU, and gives its note, once
def _accelerator(setting: str) -> str:
    if setting == "cpu":
        return "cpu"
    if setting == "gpu" and torch.backends.mps.is_available():
        return "mps"
    with warnings.catch_warnings(action="ignore"):
        listed = torch.cuda.device_count() > 0
        fault = _cuda_fault() if listed else "none is listed"
    if fault is None:
        return "cuda"
    if setting == "gpu":
        raise WindexpError(f"This machine has no GPU that torch can use ({fault}). Set model.accelerator=auto.")
    if listed:
        log.warning(f"Training on the CPU, as torch cannot use the GPU ({fault}).")
    return "cpu"


def _cuda_fault() -> str | None:
    """A GPU is listed even if its driver is too old, or torch has no kernels for it. Only a computation tells."""
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except Exception as error:  # torch raises several unrelated types
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return None
