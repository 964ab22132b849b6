"""One module a job, each with `run(job, feedback)`."""
