"""Training and validation in a process of their own, which outlives the browser and the app."""

from milcore.pipelines.jobs.job import Job, Status, check_free, list_jobs, training_job, validation_job

__all__ = ["Job", "Status", "check_free", "list_jobs", "training_job", "validation_job"]
