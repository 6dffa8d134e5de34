"""A raw JSON-RPC client for MCP, and a record of every byte that it sends and receives.

It does not use the SDK, so it can show what the SDK would hide and send what the SDK would refuse.
Import from the modules: `client` is the place to start.
"""
