"""The gateway: many MCP servers behind two tools.

There is one way through it: face → working set → gates → upstream → event.

    core          the Gateway, which wires the rest together   face/       the MCP server that hosts see
    conversation  the two meta-tools, for any face             config/     the configuration file
    working_set   the tools that a model has been shown        upstreams/  connections to the real servers
    batch         running calls in order, pausing to ask       catalog     every upstream's tools, by name
    gates         the five checks before a call is sent        events      what listeners are told
    approvals     what people have decided                     quarantine  which definitions are trusted

Only `face/` knows the MCP SDK. The rest passes plain dictionaries, in the form they have on the wire.
"""
