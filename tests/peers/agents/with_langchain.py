from fastmcp import Client
from fastmcp.client.transports import StreamableHttpTransport
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from scripted import next_call, serve, text_of


class Model(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        last = messages[-1]
        message = AIMessage("Done.")
        if call := next_call(text_of(last.content) if isinstance(last, ToolMessage) else ""):
            call_id, tool, arguments = call
            message = AIMessage("", tool_calls=[{"id": call_id, "name": tool, "args": arguments}])
        return ChatResult(generations=[ChatGeneration(message=message)])


async def run_task(url, headers):
    client = Client(StreamableHttpTransport(url, headers=headers), timeout=5)
    async with MCPAdapter(client) as tiergate:
        agent = create_agent(Model(), await tiergate.list_tools())
        await agent.ainvoke({"messages": [{"role": "user", "content": "Go."}]})


serve(run_task)
