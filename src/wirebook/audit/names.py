"""Retired error codes, extensions, and the made-up things that checks ask for."""

OLD_RESOURCE_NOT_FOUND = -32002
OLD_URL_ELICITATION = -32042

SKILLS = "io.modelcontextprotocol/skills"
TASKS = "io.modelcontextprotocol/tasks"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"

# No server has these, so asking for them runs nothing. They also show in its log who was asking.
NO_SUCH_NAME = "wirebook_audit_no_such_name"
NO_SUCH_METHOD = "wirebook-audit/no-such-method"
NO_SUCH_URI = "wirebook-audit://nowhere/no-such-resource"
NO_SUCH_VERSION = "1900-01-01"
NO_SUCH_HOST = "wirebook-audit.invalid"  # only ever the value of a header; nothing connects to it
