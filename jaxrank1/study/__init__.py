"""Long Monte Carlo studies, which keep their results on disk and survive interruption."""

from jaxrank1.study.run import run_study
from jaxrank1.study.summary import summarize_study

__all__ = ["run_study", "summarize_study"]
