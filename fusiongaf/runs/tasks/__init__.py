"""The three tasks of the commands: classes, numbers and anomalies."""

from fusiongaf.estimators.registry import TaskName
from fusiongaf.runs.tasks.anomalies import AnomalyDetection
from fusiongaf.runs.tasks.base import Answers, Task, TestSet
from fusiongaf.runs.tasks.classification import Classification
from fusiongaf.runs.tasks.regression import Regression

TASKS: dict[TaskName, type[Task]] = {
    task.name: task for task in (Classification, Regression, AnomalyDetection)
}

__all__ = ["TASKS", "Answers", "Task", "TestSet"]
