"""run_pods.py OUTPUT DAY runs the DAG for a day, and writes each task's state and number of tries."""

import datetime as dt
import json
import sys
from pathlib import Path

from labelmill_dags import wiring


def main(output, day):
    wiring.RETRY_DELAY = dt.timedelta(seconds=1)
    from labelmill_dags.daily import dag

    run = dag.test(run_conf={"date": day})
    assert "tensorflow" not in sys.modules
    tasks = {task.task_id: [task.state, task.try_number] for task in run.get_task_instances()}
    Path(output).write_text(json.dumps({"run": run.state, **tasks}))


if __name__ == "__main__":
    main(*sys.argv[1:])
