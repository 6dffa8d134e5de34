"""The Sphinx extension that `_config.yml` names: what the book needs and no setting of the theme gives."""

from typing import Any

from sphinx.application import Sphinx
from sphinx.config import Config


def offer_repository_buttons(app: Sphinx, config: Config) -> None:
    """Every button that needs the repository's URL comes with that one setting, and none without it."""
    options = config.html_theme_options
    if options.get("repository_url"):
        options.update(use_repository_button=True, use_issues_button=True)
        options["launch_buttons"].update(
            binderhub_url="https://mybinder.org", notebook_interface="jupyterlab"
        )


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", offer_repository_buttons)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
