"""The worker: claims a job, takes a snapshot, fits, and publishes."""
