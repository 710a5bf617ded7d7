"""An `MCPServer` that reports every kind of bad input as a tool error."""

from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool

from launch.mcp_server.results import escape_surrogates
from qa_models.errors import InputError


class StrictServer(MCPServer):
    """Rejects unknown arguments, and returns the message of an `InputError` or `OSError`.

    The SDK ignores the former, so a misnamed filter would search every file. It treats the latter
    as a crash, and withholds the message that the assistant needs to correct its call.
    """

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = tool.input_schema | {"additionalProperties": False}
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context | None = None
    ) -> CallToolResult | InputRequiredResult:
        for tool in await self.list_tools():
            parameter_names = list(tool.input_schema["properties"])
            if tool.name == name and (unknown_names := arguments.keys() - parameter_names):
                raise ToolError(
                    f"Unknown arguments {sorted(unknown_names)!r:.200}. "
                    f"{name} takes {parameter_names}."
                )
        try:
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError as error:
            if isinstance(error.__cause__, InputError | OSError):
                raise ToolError(escape_surrogates(f"{error}: {error.__cause__}")) from error
            raise
