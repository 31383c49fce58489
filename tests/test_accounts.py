"""The server with docker-compose.auth.yml, on PostgreSQL."""

import pytest
import requests
import yaml
from helpers import LIGHT, SITE, Project, dates
from servers import AUTH, COMPOSE, compose_config, mlflow_service, postgres, tracking_server

pytestmark = pytest.mark.slow

FILES = ("docker-compose.yml", "docker-compose.auth.yml")
HOST = "mlflow.example.com"  # only ever a header: every request goes to loopback
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "MLFLOW_ADMIN_PASSWORD": "the admin's 100%", "MLFLOW_SECRET_KEY": "key"}
VARIABLES = SECRETS | {"MLFLOW_PUBLIC_HOST": HOST}
ADMIN = ("admin", SECRETS["MLFLOW_ADMIN_PASSWORD"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with postgres(SECRETS["POSTGRES_PASSWORD"]) as port, tracking_server(folder, port, VARIABLES, AUTH) as server:
        yield server


@pytest.fixture
def colleague(server, tmp_path_factory, tables):
    def make(name):
        account = {"username": name, "password": f"the password of {name}"}
        requests.post(f"{server.uri}/api/2.0/mlflow/users/create", json=account, auth=ADMIN).raise_for_status()
        project = Project(tmp_path_factory.mktemp(name), tables)
        project.environment = {f"MLFLOW_TRACKING_{key.upper()}": value for key, value in account.items()}
        project.environment["MLFLOW_TRACKING_URI"] = server.uri
        return project

    return make


def test_the_override_only_adds_to_the_command():
    assert mlflow_service(VARIABLES, AUTH)[0] == [*COMPOSE["services"]["mlflow"]["command"], "--app-name=basic-auth"]


@pytest.mark.parametrize("variables", [VARIABLES, SECRETS])
def test_compose_gives_the_server_what_these_tests_give_it(variables):
    service = yaml.safe_load(compose_config(variables, *FILES).stdout)["services"]["mlflow"]
    assert (service["command"], service["environment"]) == mlflow_service(variables, AUTH)
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    assert "choose a" in compose_config(VARIABLES | {secret: ""}, *FILES).stderr


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:5000", "Origin": "http://localhost:5000"}, 200),
        ({"Host": HOST, "Origin": f"https://{HOST}"}, 200),
        ({"Host": HOST, "Origin": "https://other.example.com"}, 403),
        ({"Host": "other.example.com"}, 403),
    ],
)
def test_a_browser_is_served_on_loopback_and_under_the_public_name(server, headers, status):
    search = f"{server.uri}/ajax-api/2.0/mlflow/experiments/search"
    assert requests.post(search, json={"max_results": 1}, headers=headers, auth=ADMIN).status_code == status


def test_a_missing_or_wrong_password_is_named(colleague):
    project = colleague("cleo")
    project.environment["MLFLOW_TRACKING_PASSWORD"] = "not her password"
    assert "401" in project.refused("forecast", *SITE)
    project.environment = {"MLFLOW_TRACKING_URI": project.environment["MLFLOW_TRACKING_URI"]}
    assert "401" in project.refused("forecast", *SITE)


def test_colleagues_share_a_study(colleague):
    ana, ben = colleague("ana"), colleague("ben")
    ana.run("study", *LIGHT, *dates(), "model=raw", "evaluate=false")
    assert "Test scores" in ben.run("study", *LIGHT, *dates(), "model=ridge").out
    ben.run("promote", *SITE)
    assert "version 2" in ana.run("forecast", *SITE, "issue_time=2024-07-25T00:00Z").out
