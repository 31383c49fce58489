"""A registered version, run by the code that it carries, behind one interface for every model format."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from windexp.data.quality.assessment import QualityRules
from windexp.data.quality.left_out import LeftOut
from windexp.data.tables import Tables
from windexp.data.turbine import TurbineCurve
from windexp.errors import WindexpError, check_format
from windexp.serving.predictor import FORMAT, Forecasts
from windexp.serving.probe import Probe
from windexp.serving.scenarios import Draws, with_turbine_draws
from windexp.tracking.bundle import SERVING
from windexp.tracking.registry import Version
from windexp.tracking.store import Store

NO_SCENARIOS = "This version was registered before windexp had scenarios. Run `windexp study` for one that has them."


@dataclass
class LoadedModel:
    interface: Any  # with the methods of `serving.interface.Interface`
    judges_its_inputs: bool
    stations: list[dict[str, Any]]
    horizons: list[int]
    scored_horizons: list[int]
    methods: list[str]
    delay_hours: float
    history_hours: int
    fitted_until: int

    def forecast(
        self,
        tables: Tables,
        rules: QualityRules,
        issues: pd.DataFrame,
        horizons: Sequence[int],
        methods: Sequence[str],
        places: pd.DataFrame | None = None,
    ) -> Forecasts:
        with _as_our_errors():
            result = self.interface.forecast(
                tables.observations, tables.forecasts, issues, horizons, methods, places, rules.rulings()
            )
        return Forecasts(result["predictions"], result["notes"], LeftOut(**result["left_out"]))

    @property
    def draws_scenarios(self) -> bool:
        return hasattr(self.interface, "draws")

    def draws(self, predictions: pd.DataFrame, count: int, seed: int, turbine: TurbineCurve | None) -> Draws:
        """`turbine` replaces the version's own curve."""
        if not self.draws_scenarios:
            raise WindexpError(NO_SCENARIOS)
        with _as_our_errors():
            return with_turbine_draws(self.interface.draws(predictions, count, seed), turbine)

    def probe(self, tables: Tables, rules: QualityRules, keys: pd.DataFrame) -> Probe:
        with _as_our_errors():
            return self.interface.probe(tables.observations, tables.forecasts, keys, rules.rulings())


def load_version(store: Store, version: Version) -> LoadedModel:
    # By its folder, as loading by name would set MLflow's store for the whole process.
    folder = store.download_until_exit(version.run_id, "model")
    description = yaml.load((folder / "MLmodel").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    is_format_1 = check_format(description["metadata"]["format"], FORMAT, str(version)) == 1
    search_path = list(sys.path)
    try:
        with warnings.catch_warnings(action="ignore"):
            interface = _format_1(folder) if is_format_1 else _interface(folder, description)
    finally:
        # Left first on the path, the model's code would hide the user's own modules.
        sys.path[:] = search_path
    return LoadedModel(interface, not is_format_1, **interface.describe())


def _interface(folder: Path, description: Mapping[str, Any]) -> Any:
    """What the model's `pyfunc.py` does, without MLflow's checks of the signature and of the installed packages."""
    flavor = description["flavors"]["python_function"]
    package = flavor["config"]["package"]
    # An earlier model with the same code may have come from a folder that is gone, with parts not yet imported.
    if package in sys.modules and not Path(sys.modules[package].__path__[0]).exists():
        _take_out({package})
    sys.path.insert(0, str(folder / flavor["code"]))
    predictor = (folder / flavor["artifacts"]["predictor"]["path"]).read_text(encoding="utf-8")
    return import_module(f"{package}.{SERVING}").Interface(predictor)


def _format_1(folder: Path) -> _Format1:
    import mlflow.pyfunc

    return _Format1(mlflow.pyfunc.load_model(str(folder)).unwrap_python_model())


@contextmanager
def _as_our_errors() -> Iterator[None]:
    """The model's copy of the code has its own class for them."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == WindexpError.__name__:
            raise WindexpError(str(error)) from None
        raise


class _Format1:
    """The interface over a model of format 1, which had none, and which judges no input."""

    def __init__(self, python_model: Any) -> None:
        self._predictor = python_model.predictor
        package = type(self._predictor).__module__.partition(".")[0]
        self._input_notes = import_module(f"{package}.models.input_checks").input_notes
        # Users' modules lie beside the package under their plain names, which another version's may have taken.
        users_modules = {path.stem for path in Path(sys.path[0]).iterdir()} - {package, "__pycache__"}
        with _unimported(users_modules), _as_our_errors():
            self._forecasters = self._predictor.forecasters

    def describe(self) -> dict[str, Any]:
        names = ("stations", "horizons", "scored_horizons", "history_hours", "fitted_until")
        described = {name: getattr(self._predictor, name) for name in names}
        return described | {"methods": list(self._predictor.methods), "delay_hours": self._predictor.tables.delay_hours}

    def forecast(
        self,
        observations: pd.DataFrame,
        forecasts: pd.DataFrame,
        issues: pd.DataFrame,
        horizons: Sequence[int],
        methods: Sequence[str],
        places: pd.DataFrame | None,
        rulings: Mapping[str, list[str]],
    ) -> dict[str, Any]:
        predictions = self._predictor.forecast(observations, forecasts, issues, horizons, methods, places)
        stations, issue_time = issues.station.unique(), issues.issue_time.max()
        notes = self._input_notes(self._predictor, observations, forecasts, stations, issue_time)
        return {"predictions": predictions, "notes": notes, "left_out": {}}

    def probe(
        self, observations: pd.DataFrame, forecasts: pd.DataFrame, keys: pd.DataFrame, rulings: Mapping[str, list[str]]
    ) -> Probe:
        return self._predictor.probe(observations, forecasts, keys)


@contextmanager
def _unimported(packages: set[str]) -> Iterator[None]:
    """Within the block these packages are imported anew. After it, the earlier imports are back."""
    earlier = _take_out(packages)
    try:
        yield
    finally:
        _take_out(packages)
        sys.modules.update(earlier)


def _take_out(packages: set[str]) -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}
