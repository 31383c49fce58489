"""A predictor as an MLflow model: plain data, its code, a signature and an example."""

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array

from windexp.serving.predictor import Predictor
from windexp.serving.request import answer, request_columns
from windexp.tracking.bundle import bundled_sources, users_libraries, write_bundle

REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "lightgbm", "torch")


def save_model(folder: Path, predictor: Predictor, example: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        code, data = Path(scratch, "code"), Path(scratch, "predictor.json")
        sources = bundled_sources({type(forecaster) for forecaster in predictor.forecasters.values()})
        package, libraries = write_bundle(code, sources), sorted({*REQUIREMENTS, *users_libraries(sources)})
        data.write_text(predictor.model_dump_json(), encoding="utf-8")
        mlflow.pyfunc.save_model(
            folder,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"predictor": str(data)},
            code_paths=[str(path) for path in code.iterdir()],
            model_config={"package": package},
            signature=_signature(predictor, example),
            input_example=example,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in libraries],
            metadata={
                "format": predictor.format,
                "columns": request_columns(predictor),
                "history_hours": predictor.history_hours,
                "delay_hours": predictor.tables.delay_hours,
                "observation_delay_hours": predictor.tables.observation_delay_hours,
                "scored_horizons": predictor.scored_horizons,
                "simulated": predictor.simulated,
            },
        )


def _signature(predictor: Predictor, example: dict[str, Any]) -> ModelSignature:
    # Each table is one value. As columns, MLflow would refuse zoned times or check years of them cell by cell.
    inputs = [
        ColSpec(AnyType(), "observations", required=False),
        ColSpec(AnyType(), "forecasts"),
        ColSpec(Array(AnyType()), "issue_times"),
    ]
    output = answer(predictor, example, predictor.scored_horizons, [])
    output = output.assign(**{c: output[c].dt.tz_localize(None) for c in output.select_dtypes("datetimetz")})
    params = ParamSchema([ParamSpec("horizons", "long", [], (-1,)), ParamSpec("thresholds", "double", [], (-1,))])
    return ModelSignature(Schema(list(inputs)), infer_signature(output).inputs, params)
