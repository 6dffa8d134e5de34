"""A page on which to watch and steer a running gateway.

app       the routes, and the token that guards them
views     what the page is shown
changes   what its buttons do to the configuration
static/   the page itself: plain HTML, CSS and JavaScript, with no build step
"""

from wirebook.dashboard.app import serve

__all__ = ["serve"]
