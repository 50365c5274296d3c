"""What this machine has, and what stands between it and its GPU."""

import os
import re
from functools import cache
from importlib import metadata
from typing import NamedTuple

from labkit.gpu.services import Service, current_service
from labkit.resources import is_checkout

OLDEST_DRIVER = {12: 525, 13: 580}  # by CUDA version
OLDEST_CAPABILITY = {12: (6, 0), 13: (7, 5)}
NEWEST_NUMPY = (2, 4)  # numba-cuda cannot compile under a later one


class Setup(NamedTuple):
    card: str = ""
    capability: tuple[int, int] | None = None
    driver: str = ""
    driver_cuda: int = 0  # the newest CUDA that CuPy can run; a data centre may add to its driver
    driver_error: str = ""  # why a driver that is installed does not answer
    cupy: str = ""  # this and the next three are versions, or "" if not installed
    numba_cuda: str = ""
    cuda_bindings: str = ""
    numpy: str = ""
    cupy_error: str | None = None  # why CuPy cannot use a card; None if it can
    service: Service | None = None

    @property
    def has_card(self) -> bool:
        return bool(self.card or self.driver_error) or self.cupy_error is None


class Obstacle(NamedTuple):
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause} To fix it: {self.fix}" if self.fix else self.cause


@cache
def survey() -> Setup:
    return _try_cupy(_ask_driver())._replace(
        numba_cuda=_version("numba-cuda"),
        cuda_bindings=_version("cuda-bindings"),
        numpy=_version("numpy"),
        service=current_service(),
    )


def obstacles_of(setup: Setup) -> list[Obstacle]:
    """Each thing that keeps kernels from compiling, or from running on a card that is here."""
    obstacles = [obstacle] if setup.has_card and (obstacle := _card_obstacle(setup)) else []
    if setup.has_card and not setup.numba_cuda:
        fix = _install(f"numba-cuda[cu{_cuda_of(setup)}]<0.31")
        obstacles.append(Obstacle("numba-cuda is not installed.", fix))
    if setup.numba_cuda and _numbers(setup.numpy)[:2] > NEWEST_NUMPY:
        cause = f"NumPy {setup.numpy} is too new for numba-cuda to compile kernels."
        obstacles.append(
            Obstacle(cause, _install(f"numpy<{NEWEST_NUMPY[0]}.{NEWEST_NUMPY[1] + 1}"))
        )
    if service := setup.service:  # its own packages work together, and its driver is fixed
        is_old = setup.capability and setup.capability < OLDEST_CAPABILITY[_cuda_of(setup)]
        fix = service.get_gpu if is_old else service.start_again
        return [obstacle._replace(fix=fix) for obstacle in obstacles]
    return obstacles


def _cuda_of(setup: Setup) -> int:
    return 12 if setup.cuda_bindings.startswith("12.") else 13


def _card_obstacle(setup: Setup) -> Obstacle | None:
    if setup.driver_error and setup.cupy_error is not None:
        cause = f"The NVIDIA driver does not answer ({setup.driver_error})."
        return Obstacle(cause, "restart the machine, then check that `nvidia-smi` lists the card")
    cuda = _cuda_of(setup)
    if misfit := _misfit(setup, 12):
        return misfit
    if (misfit := _misfit(setup, 13)) and (cuda == 13 or not setup.cupy):
        return Obstacle(
            misfit.cause, "in a clone of labkit, run `uv run --project cuda12 labkit start`"
        )
    if setup.cupy_error is None:
        return None
    if not setup.cupy:
        fix = _install(f"cupy-cuda{cuda}x[ctk]")
        fix = "run `uv run --extra gpu labkit start`" if is_checkout() and cuda == 13 else fix
        return Obstacle(f"{setup.card} is here, but CuPy is not installed.", fix)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        cause = f"CuPy sees no card, and CUDA_VISIBLE_DEVICES is {visible!r}."
        return Obstacle(cause, "run `unset CUDA_VISIBLE_DEVICES`, or set it to a card's number")
    cause = f"CuPy cannot use {setup.card} ({setup.cupy_error})."
    return Obstacle(cause, _install(f"cupy-cuda{cuda}x[ctk]", "--force-reinstall"))


def _misfit(setup: Setup, cuda: int) -> Obstacle | None:
    """Why this version of CUDA cannot drive the card."""
    if setup.capability and setup.capability < OLDEST_CAPABILITY[cuda]:
        cause = f"{setup.card} is too old for CUDA {cuda}."
        return Obstacle(cause, "set LABKIT_DEVICE=cpu; every lesson runs without a GPU")
    is_old = setup.driver and _numbers(setup.driver)[0] < OLDEST_DRIVER[cuda]
    if is_old and setup.driver_cuda < cuda:
        cause = f"Driver {setup.driver} is too old: CUDA {cuda} needs {OLDEST_DRIVER[cuda]}."
        return Obstacle(cause, "install a current driver from https://www.nvidia.com/drivers")
    return None


def _install(requirement: str, *options: str) -> str:
    pip = "python -m pip" if _version("pip") else "uv pip"  # uv's environments have no pip
    return "run `{}`".format(" ".join([pip, "install", *options, f'"{requirement}"']))


def _ask_driver() -> Setup:
    """NVML sees a card whether or not CUDA can use it."""
    try:
        import pynvml
    except ImportError:  # macOS
        return Setup()
    try:
        pynvml.nvmlInit()
        cards = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        found = [
            (tuple(pynvml.nvmlDeviceGetCudaComputeCapability(card)), pynvml.nvmlDeviceGetName(card))
            for card in cards
        ]
        capability, name = max(found, default=(None, ""))  # CUDA, too, puts the best card first
        return Setup(name, capability, pynvml.nvmlSystemGetDriverVersion())
    except pynvml.NVMLError as error:
        is_broken = error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
        return Setup(driver_error=str(error) if is_broken else "")


def _try_cupy(setup: Setup) -> Setup:
    try:
        import cupy
        from cupy import __version__  # a folder that is merely named cupy has none
    except ImportError as error:
        version = "" if error.name == "cupy" else "broken"
        return setup._replace(cupy=version, cupy_error=" ".join(str(error).split()))
    setup = setup._replace(cupy=__version__, cupy_error="it sees no card")
    try:
        if not cupy.cuda.runtime.getDeviceCount():
            return setup
        return setup._replace(
            cupy_error=None, driver_cuda=cupy.cuda.runtime.driverGetVersion() // 1000
        )
    except RuntimeError as error:
        return setup._replace(cupy_error=str(error))


def _version(distribution: str) -> str:
    return next((found.version for found in metadata.distributions(name=distribution)), "")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
