"""The route that Prometheus reads."""

from collections.abc import Iterator

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from penchant.api.wiring import Running, strict_router
from penchant.scalars import now
from penchant.serving.service import Service
from penchant_models.registry import DEFAULT

router = strict_router("Health", "")


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: Running) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(_Everything(service)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Everything(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from self._service.monitor.collect()
        found = self._service.vitals()
        yield GaugeMetricFamily("penchant_database_up", "Whether the database answers.", found.database)
        if found.redis is not None:
            yield GaugeMetricFamily("penchant_redis_up", "Whether Redis answers.", found.redis)
        if not found.database:
            return
        yield GaugeMetricFamily("penchant_workers", "Training workers that are alive.", found.workers)
        yield GaugeMetricFamily(
            "penchant_open_jobs", "Trainings that are queued or running.", len(found.open_jobs)
        )
        ended = CounterMetricFamily("penchant_jobs", "Trainings that have ended.", labels=["model", "status"])
        # A series that first appears at 1 shows no increase, and the first failure would raise no alert.
        unfailed = {(model, "failed"): 0 for model in {DEFAULT, *(model for model, _ in found.ended)}}
        for labels, count in (unfailed | found.ended).items():
            ended.add_metric(labels, count)
        age = GaugeMetricFamily(
            "penchant_model_age_seconds", "Since the live version was trained.", labels=["model"]
        )
        for version in found.live:
            age.add_metric([version.model], (now() - version.trained_at).total_seconds())
        yield from (ended, age)
