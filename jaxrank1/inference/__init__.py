"""Resampling and simulation of π."""

from jaxrank1.inference.bootstrap import bootstrap
from jaxrank1.inference.independence import independence_test
from jaxrank1.inference.jackknife import jackknife
from jaxrank1.inference.simulation import simulate

__all__ = ["bootstrap", "independence_test", "jackknife", "simulate"]
