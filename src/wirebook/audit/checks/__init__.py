"""The checks, one topic a module. Importing them fills the table of requirements, in this order."""

import importlib

TOPICS = (
    "framing",
    "errors",
    "envelope",
    "versions",
    "capabilities",
    "lists",
    "tools",
    "calls",
    "asking",
    "resources",
    "subscriptions",
    "headers",
    "http",
    "skills",
    "tasks",
    "authorization",
)

for topic in TOPICS:
    importlib.import_module(f"{__name__}.{topic}")
