"""Turns a model's scores into lists: eligibility, the fallback chain, the top K, and the reasons."""

from penchant_models.ranking.ranker import Entry, Judgement, Query, Ranker

__all__ = ["Entry", "Judgement", "Query", "Ranker"]
