"""An Airflow plugin that notes what each task's process has used by the time it succeeds."""

import json
import os
import resource
import time
from pathlib import Path
from typing import Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin


class Listener:
    @hookimpl
    def on_task_instance_success(self, task_instance: Any) -> None:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        seconds = time.time() - task_instance.start_date.timestamp()
        used = [task_instance.task_id, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss]
        with Path(os.environ["AIRFLOW_HOME"], "task-usage.jsonl").open("a") as file:
            print(json.dumps(used), file=file)


class TaskUsage(AirflowPlugin):
    name = "task_usage"
    listeners = [Listener()]  # noqa: RUF012 (Airflow declares it so)
