"""Simulated camera noise over clean photos."""

from tmbsn.training.simulation.pairs import renoise, simulate_pair

__all__ = ["renoise", "simulate_pair"]
