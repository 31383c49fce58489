# Adds accounts to docker-compose.yml, for a server behind a proxy with TLS. See docs/team.md.
services:
  mlflow:
    environment:
      MLFLOW_AUTH_CONFIG_PATH: /etc/mlflow/auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?choose a password of at least 12 characters for the admin}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?choose a secret key for the server}
      # This list replaces MLflow's own, so it must name the loopback addresses too.
      MLFLOW_SERVER_ALLOWED_HOSTS: ${MLFLOW_PUBLIC_HOST:-localhost},localhost:*,127.0.0.1:*
      # MLflow refuses a browser's POST from any origin that is not listed, even from its own pages.
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: https://${MLFLOW_PUBLIC_HOST:-localhost}
    # Compose replaces a command whole, so this repeats that of docker-compose.yml.
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
      - --serve-artifacts
      - --artifacts-destination=/artifacts
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --app-name=basic-auth
    configs:
      - source: auth
        target: /etc/mlflow/auth.ini

configs:
  auth:
    content: |
      [mlflow]
      database_uri = postgresql+psycopg2://mlflow@postgres:5432/mlflow
      admin_username = admin
      # Promotion removes an alias, which EDIT allows only to the colleague who first registered the site.
      default_permission = MANAGE
      # Otherwise the password is hashed for each of a study's many requests.
      auth_cache_ttl_seconds = 60
