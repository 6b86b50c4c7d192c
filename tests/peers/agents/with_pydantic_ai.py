from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from scripted import next_call, serve


async def respond(messages, _):
    last = messages[-1].parts[-1]
    if call := next_call(last.model_response_str() if isinstance(last, ToolReturnPart) else ""):
        call_id, tool, arguments = call
        return ModelResponse([ToolCallPart(tool, arguments, call_id)])
    return ModelResponse([TextPart("Done.")])


async def run_task(url, headers):
    tiergate = MCPToolset(url, headers=headers, tool_error_behavior="failed", read_timeout=5)
    await Agent(FunctionModel(respond), toolsets=[tiergate]).run("Go.")


serve(run_task)
