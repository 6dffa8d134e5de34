import pytest

from tests.agent.mocks import Mock, refusal, says
from wirebook.errors import WirebookError
from wirebook.lab import endpoints

REQUEST = {"model": "scripted-model", "messages": [{"role": "user", "content": "hello"}]}


def test_one_setting_puts_the_readers_provider_in_the_scripted_models_place(monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "the-readers-key")
    with Mock(says("A real answer."), refusal(404, "no such model")) as provider:
        model = endpoints.start_model([], (provider.url, "their-model"))
        assert endpoints.post(model.url, REQUEST)["choices"][0]["message"]["content"] == "A real answer."
        with pytest.raises(WirebookError, match="no such model"):
            endpoints.post(model.url, REQUEST)
    assert provider.requests[0]["model"] == "their-model"
    assert provider.seen[0].headers["Authorization"] == "Bearer the-readers-key"
    assert model.exchanges[0].usage.cached == 40
