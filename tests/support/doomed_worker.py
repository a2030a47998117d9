"""Takes a job, and dies as by `kill -9` once MODULE:FUNCTION has returned. Its lease soon runs out."""

import os
import signal
import sys
from datetime import timedelta
from importlib import import_module

from penchant.deployment import open_deployment
from penchant.settings import Settings
from penchant.store import jobs
from penchant.training.runner import run_job

if __name__ == "__main__":
    module, name = sys.argv[1].split(":")
    real = getattr(import_module(module), name)

    def fatal(*args, **options):
        real(*args, **options)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(import_module(module), name, fatal)
    jobs.LEASE = timedelta(seconds=1)
    with open_deployment(Settings.load()) as deployment:
        run_job(deployment, jobs.claim(deployment.db))
