# A team's tracking server. Set POSTGRES_PASSWORD first: see docs/team.md.
services:
  postgres:
    image: postgres:15.14
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 12

  mlflow:
    build:
      dockerfile_inline: |
        FROM python:3.15-slim
        RUN pip install --no-cache-dir 'mlflow[auth]==3.19.0' psycopg2-binary==2.9.13
      context: conf # nothing is copied in; a small folder spares sending the checkout to the builder
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
      - --serve-artifacts
      - --artifacts-destination=/artifacts
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
    ports:
      - 127.0.0.1:5000:5000
    volumes:
      - artifacts:/artifacts
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://localhost:5000/health')"]
      interval: 10s
      retries: 12
      start_period: 30s

volumes:
  database:
  artifacts:
