"""The gateway as an MCP server, for clients of either era.

server    the handlers                        rounds    questions: waited for, or answered by a retry
listing   `tools/list`, and word of changes   sessions  what an earlier client's connection holds
"""
