"""A stand-in for a language model, so that the book and the benchmark need no key.

It plays scripts. What it measures is the cost of delivering tools, never a model's skill.
"""

from wirebook.agent.scripted.cache import PrefixCache, cost
from wirebook.agent.scripted.model import NAME, Exchange, ScriptedModel
from wirebook.agent.scripted.script import GAVE_UP, Script, Step

__all__ = ["GAVE_UP", "NAME", "Exchange", "PrefixCache", "Script", "ScriptedModel", "Step", "cost"]
