# Airflow on LocalExecutor and PostgreSQL, for one machine. docs/airflow.md says how to start it.
# Validated with `docker-compose config`, but not run.
name: mihari

x-airflow: &airflow
  build: .
  restart: unless-stopped
  environment:
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__PARALLELISM: "4"
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run 'make .env' first}
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/state/passwords.json
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run 'make .env' first}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run 'make .env' first}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:${POSTGRES_PASSWORD:?run 'make .env' first}@postgres/airflow
    AIRFLOW__LOGGING__BASE_LOG_FOLDER: /opt/airflow/state/logs
    MIHARI_HOME: /opt/airflow/state/mihari
  volumes:
    - state:/opt/airflow/state
    - ./include/monitors:/opt/airflow/include/monitors:ro
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:16.4
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run 'make .env' first}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]
      interval: 5s
      retries: 12

  migrate:
    <<: *airflow
    command: db migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api-server:
    <<: *airflow
    command: api-server
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, curl, --fail, "http://localhost:8080/api/v2/monitor/health"]
      start_period: 60s

  scheduler:
    <<: *airflow
    command: scheduler --skip-serve-logs
    depends_on:
      api-server:
        condition: service_healthy

  dag-processor:
    <<: *airflow
    command: dag-processor

volumes:
  postgres:
  state:
