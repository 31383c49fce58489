import json

import pytest
import requests
from helpers import LIGHT, SITE, dates, free_port
from servers import Server


def test_the_champion_answers_a_json_request_as_the_command_does(project, tables):
    project.run("study", *LIGHT, *dates(), "model=ridge", "evaluate=false")
    project.run("forecast", *SITE, "issue_time=2024-07-01")
    parts = {"observations": tables.observations, "forecasts": tables.forecasts}
    rows = {name: json.loads(part.to_json(orient="records", date_format="iso")) for name, part in parts.items()}
    rows["issue_times"] = ["2024-07-01T00:00Z"]
    port = free_port()
    command = ["models", "serve", "-m", "models:/windexp-mast@champion", "--env-manager", "local", "--port", str(port)]
    with Server(
        ["mlflow", *command], f"http://127.0.0.1:{port}/ping", project.folder, {"MLFLOW_TRACKING_URI": project.uri}
    ):
        response = requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": rows}, timeout=120)
    assert response.ok, response.text[:2000]
    served = [row["wind_speed_q90"] for row in response.json()["predictions"]]
    assert served == pytest.approx(project.output("forecast.csv").wind_speed_q90.tolist(), abs=1e-4 / 3.6)
