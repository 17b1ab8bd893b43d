"""Training in a process of its own, which outlives the browser and the app."""

from milcore.jobs.job import Job, Status, create_job, list_jobs

__all__ = ["Job", "Status", "create_job", "list_jobs"]
