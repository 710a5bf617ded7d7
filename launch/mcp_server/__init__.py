"""The Model Context Protocol server of `qa-models mcp`."""
