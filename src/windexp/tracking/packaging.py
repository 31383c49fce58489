"""A predictor as an MLflow model: plain data, its code, a signature and an example."""

import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from windexp.models.predictor import Predictor
from windexp.models.request import answer
from windexp.tracking.bundle import write_bundle

REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "lightgbm", "torch")


def save_model(folder: Path, predictor: Predictor, example: pd.DataFrame) -> None:
    example = example.assign(
        **{c: example[c].dt.strftime("%Y-%m-%dT%H:%M:%SZ") for c in example.select_dtypes("datetimetz")}
    )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        code, data = Path(scratch, "code"), Path(scratch, "predictor.json")
        package = write_bundle(code, {type(forecaster) for forecaster in predictor.forecasters.values()})
        data.write_text(predictor.model_dump_json(), encoding="utf-8")
        mlflow.pyfunc.save_model(
            folder,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"predictor": str(data)},
            code_paths=[str(path) for path in code.iterdir()],
            model_config={"package": package},
            signature=_signature(predictor, example),
            input_example=example,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in REQUIREMENTS],
            metadata={
                "format": predictor.format,
                "history_hours": predictor.history_hours,
                "delay_hours": predictor.tables.delay_hours,
                "observation_delay_hours": predictor.tables.observation_delay_hours,
                "scored_horizons": predictor.scored_horizons,
                "simulated": predictor.simulated,
            },
        )


def _signature(predictor: Predictor, example: pd.DataFrame) -> ModelSignature:
    values = dict.fromkeys([*predictor.tables.observed, *predictor.tables.forecast])
    inputs = [ColSpec("string", "kind"), ColSpec("string", "station"), ColSpec("string", "model", required=False)]
    # MLflow's datetime type refuses times with a zone, and its string type refuses timestamps. Users send both.
    inputs += [ColSpec(AnyType(), name, required=False) for name in ("time", "init_time", "valid_time", "issue_time")]
    inputs += [ColSpec("double", name, required=False) for name in values]
    output = answer(predictor, example, predictor.scored_horizons, [])
    output = output.assign(**{c: output[c].dt.tz_localize(None) for c in output.select_dtypes("datetimetz")})
    params = ParamSchema([ParamSpec("horizons", "long", [], (-1,)), ParamSpec("thresholds", "double", [], (-1,))])
    return ModelSignature(Schema(list(inputs)), infer_signature(output).inputs, params)
