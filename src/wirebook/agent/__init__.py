"""A model joined to the gateway's tools.

One turn runs left to right:

    endpoint (or the chat client) -> loop -> injection -> provider
                                       `--> gateway, for each tool that the model calls

The endpoint plays each turn as one of `runs`. `retries` finds the run that a request repeats,
`ledger` lists the tools that it ran, and `memory` puts their results back in later turns.

`chat_format` and `streams` alone know how OpenAI's Chat Completions spells a message or a tool.
"""
