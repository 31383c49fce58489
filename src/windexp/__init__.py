"""Site-specific correction of weather-model wind forecasts.

`Site` describes the data, `Study` trains, selects and evaluates, and `load` gives the registered model.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windexp import models
    from windexp.api.drafting import SiteDraft
    from windexp.api.model import Model, load
    from windexp.api.readers import read_forecasts, read_observations
    from windexp.api.site import Site
    from windexp.api.study import Study
    from windexp.errors import WindexpError

__version__ = "0.2.0"
__all__ = [
    "Model",
    "Site",
    "SiteDraft",
    "Study",
    "WindexpError",
    "load",
    "models",
    "read_forecasts",
    "read_observations",
]

# Each is imported when it is first used, so that `windexp --help` does not wait for pandas and MLflow.
_MODULES = {
    "Model": "api.model",
    "load": "api.model",
    "read_forecasts": "api.readers",
    "read_observations": "api.readers",
    "Site": "api.site",
    "SiteDraft": "api.drafting",
    "Study": "api.study",
    "WindexpError": "errors",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module(f"{__name__}.models")
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
