"""The registered model's entry point. MLflow copies this file and runs it, with or without windexp installed."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class WindForecast(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        package = context.model_config["package"]
        # An earlier model with the same code may have come from a folder that is gone, with parts not yet imported.
        if package in sys.modules and not Path(sys.modules[package].__path__[0]).exists():
            for name in [name for name in sys.modules if name.partition(".")[0] == package]:
                del sys.modules[name]
        text = Path(context.artifacts["predictor"]).read_text(encoding="utf-8")
        self.interface = import_module(f"{package}.windexp.serving.interface").Interface(text)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        horizons, thresholds = (list((params or {}).get(name, [])) for name in ("horizons", "thresholds"))
        scenarios, seed = ((params or {}).get(name, 0) for name in ("scenarios", "seed"))
        requests = model_input.to_dict("records")
        answers = [self.interface.answer(one, horizons, thresholds, scenarios, seed) for one in requests]
        return pd.concat(answers, ignore_index=True)


set_model(WindForecast())
