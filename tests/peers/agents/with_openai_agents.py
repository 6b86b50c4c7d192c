from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from scripted import next_call, serve, text_of

TURNS = 30


def respond(turn):
    if call := next_call(text_of(turn.input[-1].get("output", ""))):
        call_id, tool, arguments = call
        return [function_call(tool, arguments, call_id=call_id)]
    return [assistant_message("Done.")]


async def run_task(url, headers):
    model = ScriptedModel([ModelStep.respond(respond)] * TURNS)
    # Its default, which gives up on a call after 5 s, is left alone.
    async with MCPServerStreamableHttp({"url": url, "headers": headers}) as tiergate:
        await Runner.run(Agent("a", model=model, mcp_servers=[tiergate]), "Go.", max_turns=TURNS)


serve(run_task)
