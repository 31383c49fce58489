"""A predictor as an MLflow model: plain data, its code, a signature and an example."""

import os
import sys
import tempfile
import warnings
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType, Array

from windexp.errors import WindexpError
from windexp.serving.predictor import Predictor
from windexp.serving.request import answer, request_columns
from windexp.tracking.bundle import SERVING, bundled_sources, users_libraries, write_bundle
from windexp.tracking.sources import top_level, with_portable_imports

REQUIREMENTS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "scipy", "threadpoolctl", "lightgbm", "torch")


def save_model(folder: Path, predictor: Predictor, example: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        code, data = Path(scratch, "code"), Path(scratch, "predictor.json")
        sources = bundled_sources({type(forecaster) for forecaster in predictor.forecasters.values()})
        bundled = {top_level(source.module) for source in sources}
        sources = [with_portable_imports(source, bundled) for source in sources]
        package, libraries = write_bundle(code, sources), sorted({*REQUIREMENTS, *users_libraries(sources)})
        data.write_text(predictor.model_dump_json(), encoding="utf-8")
        if bundled != {"windexp"}:
            _check_runs_alone(code, package, predictor, example)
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


def _check_runs_alone(code: Path, package: str, predictor: Predictor, example: dict[str, Any]) -> None:
    """Forecast with the copy of the code, as a user's class may need a file that was not copied."""
    path, loaded, writes_no_bytecode = list(sys.path), set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(code))
    sys.dont_write_bytecode = True
    try:
        interface = import_module(f"{package}.{SERVING}").Interface(predictor.model_dump_json())
        interface.answer(example, predictor.scored_horizons, [])
    except Exception as error:  # the user's code can fail in any way
        cause = error.__context__ or error
        text = str(cause).replace(f"{code / package}{os.sep}", "")
        raise WindexpError(
            f"The model was not registered, as the copy of its code cannot forecast ({type(cause).__name__}: {text}). "
            "Only .py files are copied: keep other data in the class's fields, or in a module that it imports."
        ) from None
    finally:
        sys.path[:], sys.dont_write_bytecode = path, writes_no_bytecode
        for module in set(sys.modules) - loaded:
            if top_level(module) == package:
                del sys.modules[module]


def _signature(predictor: Predictor, example: dict[str, Any]) -> ModelSignature:
    # Each table is one value. As columns, MLflow would refuse zoned times or check years of them cell by cell.
    inputs = [
        ColSpec(AnyType(), "observations", required=False),
        ColSpec(AnyType(), "forecasts"),
        ColSpec(Array(AnyType()), "issue_times"),
    ]
    output = answer(predictor, example, predictor.scored_horizons, [])
    output = output.assign(**{c: output[c].dt.tz_localize(None) for c in output.select_dtypes("datetimetz")})
    params = ParamSchema(
        [
            ParamSpec("horizons", "long", [], (-1,)),
            ParamSpec("thresholds", "double", [], (-1,)),
            ParamSpec("scenarios", "long", 0),
            ParamSpec("seed", "long", 0),
        ]
    )
    return ModelSignature(Schema(list(inputs)), infer_signature(output).inputs, params)
