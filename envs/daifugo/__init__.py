"""Daifugo, with its house rules and the UECda contest preset."""

from envs.daifugo.ruleset import Daifugo, Uecda

__all__ = ["Daifugo", "Uecda"]
