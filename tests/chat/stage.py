"""A configuration with a scripted model and one real upstream."""

import json

from tests.gateway.faulty_upstream import entry
from wirebook.agent.scripted import NAME, Script, Step

SCRIPTS = [
    Script("hello", answer="Hello **there**, from a script."),
    Script("echo", [Step("echo", {"text": "[red]plain\x1b[2J"})], lambda results: f"Got {results[0]}"),
    Script("pid", [Step("pid")], lambda results: f"Got {results[0]}"),
    Script("sleep", [Step("sleep", {"seconds": 600})]),
]


def write_config(home, model):
    settings = {
        "mcpServers": {"up": entry("--log", str(home / "up.log"))},
        "llmProxy": {"baseUrl": model.url, "model": NAME, "apiKey": "sk-not-to-be-shown"},
        "pinnedTools": ["echo", "pid", "sleep"],
        "autoApprove": ["echo", "sleep"],
        "destructiveTools": ["pid"],
        "embeddingModel": "none",
        "approvalDialog": False,
    }
    path = home / "config.json"
    path.write_text("// my own note\n" + json.dumps(settings, indent=2))
    return path
