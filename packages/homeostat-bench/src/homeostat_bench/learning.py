"""Drafts rules and tasks from review comments. `homeostat rules learn` is built on this."""

from homeostat_bench._learning.learn import Learning
from homeostat_bench._learning.threads import Reviews, fetch_reviews, read_reviews

__all__ = ["Learning", "Reviews", "fetch_reviews", "read_reviews"]
