"""Which data and which model a run belongs to: the UI's Dataset and Models columns."""

import json
from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT, MLFLOW_MODEL_IS_EXTERNAL, MLFLOW_MODEL_VERSIONS

from windexp.tracking.entries import PinnedSplit


def snapshot_input(pinned: PinnedSplit, context: str) -> DatasetInput:
    """Known by the fingerprint that it has already. How its files were read stays out, as that may hold a secret."""
    source = json.dumps({"ledger_artifact": pinned.path})
    dataset = Dataset(pinned.site, pinned.snapshot, "windexp-snapshot", source)
    return DatasetInput(dataset, [InputTag(MLFLOW_DATASET_CONTEXT, context)])


def log_data(client: MlflowClient, run_id: str, data: list[DatasetInput]) -> None:
    try:
        client.log_inputs(run_id, data)
    except MlflowException as error:
        # Parallel jobs race to add a data set that is new to the experiment. The losers now find it there.
        if error.error_code != "BAD_REQUEST":
            raise
        client.log_inputs(run_id, data)


def log_model(client: MlflowClient, name: str, number: str, run_id: str, members: Iterable[str]) -> str:
    """The id of a new logged model that stands for a version. The training runs that won get one each too.

    The Models column shows a logged model only beside its one source run. They are external, which means without
    files: those stay in the selection run, where every release of windexp looks for them.
    """
    tags = {MLFLOW_MODEL_IS_EXTERNAL: "true", MLFLOW_MODEL_VERSIONS: json.dumps([{"name": name, "version": number}])}
    experiment = client.get_run(run_id).info.experiment_id

    def log(title: str, source: str) -> str:
        model_id = client.create_logged_model(experiment, title, source, tags).model_id
        client.finalize_logged_model(model_id, "READY")
        client.log_outputs(source, [LoggedModelOutput(model_id, 0)])
        return model_id

    for member in members:
        log(f"member-of-version-{number}", member)
    return log(f"version-{number}", run_id)


def log_evaluated_model(client: MlflowClient, run_id: str, model_id: str) -> None:
    try:
        client.get_logged_model(model_id)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # a user has deleted it
            raise
    else:
        client.log_inputs(run_id, models=[LoggedModelInput(model_id)])
