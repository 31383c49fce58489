"""The model families. Give an instance to `Study.train`, or subclass `Baseline`, `Corrector` or `Forecaster`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windexp.models.base import Forecaster
    from windexp.models.baselines import (
        Baseline,
        Climatology,
        Persistence,
        Raw,
        RawEnsemble,
        RescaledRaw,
        VerifiedRatio,
    )
    from windexp.models.corrector import Corrector
    from windexp.models.emos import Emos
    from windexp.models.linear import Ridge
    from windexp.models.networks import Mlp, Recurrent, TerrainNetwork
    from windexp.models.trees import LightGBM

__all__ = [
    "Baseline",
    "Climatology",
    "Corrector",
    "Emos",
    "Forecaster",
    "LightGBM",
    "Mlp",
    "Persistence",
    "Raw",
    "RawEnsemble",
    "Recurrent",
    "RescaledRaw",
    "Ridge",
    "TerrainNetwork",
    "VerifiedRatio",
]

# Each is imported when it is first used, as the command line reads `settings` before it needs any of them.
_MODULES = {
    "base": ["Forecaster"],
    "baselines": ["Baseline", "Climatology", "Persistence", "Raw", "RawEnsemble", "RescaledRaw", "VerifiedRatio"],
    "corrector": ["Corrector"],
    "emos": ["Emos"],
    "linear": ["Ridge"],
    "networks": ["Mlp", "Recurrent", "TerrainNetwork"],
    "trees": ["LightGBM"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
