"""The wizard: it asks, checks each answer, and writes the configuration so that nobody has to.

wizard      the order of the steps, and the saving
providers   provider, key and model
servers     our own servers, npm's, and those that other hosts on this machine already have
asking      questions on a terminal, or from a pipe
"""

from wirebook.chat.setup.wizard import current_config, run_wizard

__all__ = ["current_config", "run_wizard"]
