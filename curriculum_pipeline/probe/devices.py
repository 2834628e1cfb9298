"""Where runs train, and in what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.workers import WORKER_ENVIRONMENT

MALLOPT = {"MALLOC_TRIM_THRESHOLD_": -1, "MALLOC_MMAP_THRESHOLD_": -3}


@dataclass(frozen=True)
class Device:
    name: str
    bfloat16: bool  # Only where the hardware has it: emulated, it is slower than float32.

    @classmethod
    def choose(cls, name: str | None) -> Self:
        name = name or ("cuda" if torch.cuda.is_available() else "cpu")
        if name == "cpu":
            features: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
            return cls(name, bool(features.get("avx512_bf16") or features.get("amx_bf16")))
        if (torch.device(name).index or 0) >= torch.cuda.device_count():
            raise UserError(f"--device {name}: torch finds {torch.cuda.device_count()} GPUs. Leave --device out.")
        return cls(name, torch.cuda.get_device_capability(name)[0] >= 8)

    def __str__(self) -> str:
        chip = "CPU" if self.is_cpu else torch.cuda.get_device_name(self.name)
        return f"{chip}, {'bfloat16' if self.bfloat16 else 'float32'}"

    @property
    def is_cpu(self) -> bool:
        return self.name == "cpu"

    def autocast(self) -> torch.autocast:
        return torch.autocast(torch.device(self.name).type, torch.bfloat16, enabled=self.bfloat16)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A run has one thread, so that its result does not depend on the cores. Several runs fill them."""
        if self.is_cpu:
            _keep_freed_memory()
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise UserError(f"{self.name}: out of memory. Free it, or choose a smaller --preset.") from error
        finally:
            torch.set_num_threads(threads)


def _keep_freed_memory() -> None:
    """By default glibc returns each step's buffers to the kernel, which costs a tiny model 30% of its time."""
    if platform.libc_ver()[0] == "glibc":
        for name, option in MALLOPT.items():
            ctypes.CDLL(None).mallopt(option, int(WORKER_ENVIRONMENT[name]))
