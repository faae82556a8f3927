# Airflow with Mihari and this project's monitors. Not yet built: no Docker engine was at hand.
FROM apache/airflow:slim-3.3.2-python3.11

# LightGBM's wheel links to the system's OpenMP.
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists
USER airflow

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt

COPY --chown=airflow:root pyproject.toml README.md LICENSE /tmp/mihari/
COPY --chown=airflow:root include/mihari /tmp/mihari/include/mihari
# For any processor, so that what is compiled here is used on every worker.
ENV NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/opt/airflow/compiled
RUN pip install --no-cache-dir --no-deps /tmp/mihari && python -m mihari.cli.warm

COPY --chown=airflow:root dags /opt/airflow/dags
COPY --chown=airflow:root plugins /opt/airflow/plugins
COPY --chown=airflow:root include/monitors /opt/airflow/include/monitors

# A new volume takes the owner of the folder that it is mounted on.
RUN mkdir -p /opt/airflow/state
