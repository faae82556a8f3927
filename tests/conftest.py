"""Keeps every test away from real accounts and stores, and offers the loopback stand-ins."""

import atexit
import os
import shutil
import tempfile

pytest_plugins = [
    "tests.support.commands",
    "tests.support.s3",
    "tests.support.slack",
    "tests.support.smtp",
    "tests.support.stores",
]

for name in [n for n in os.environ if n.startswith(("AWS_", "AIRFLOW", "MIHARI_"))]:
    del os.environ[name]

# Importing Airflow writes to its home, so this cannot wait for a fixture.
_airflow_home = tempfile.mkdtemp(prefix="mihari-tests-")
atexit.register(shutil.rmtree, _airflow_home, ignore_errors=True)

os.environ.update(
    AIRFLOW_HOME=_airflow_home,
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
