"""An agent from a factory, whose tool needs approval."""

from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult


@dataclass
class Manner:
    greeting: str = "Hello"
    room: int = 1


class Script(BaseChatModel):
    greeting: str
    _llm_type = "script"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        last = messages[-1]
        if last.type == "human" and last.text.startswith("book "):
            reply = AIMessage("", tool_calls=[{"name": "book", "args": {"day": last.text[5:]}, "id": "call"}])
        else:
            reply = AIMessage(f"{self.greeting}: {last.text}")
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._generate(messages).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk(reply.text[:3], tool_calls=reply.tool_calls))
        yield ChatGenerationChunk(message=AIMessageChunk(reply.text[3:]))


@tool
def book(day: str, runtime: ToolRuntime[Manner]) -> str:
    """Book a visit."""
    user = runtime.config["configurable"]["langgraph_auth_user"]
    runtime.store.put((user.identity, "visits"), day, {"room": runtime.context.room})
    return f"{day} in room {runtime.context.room}"


async def make_nurse(config):
    model = Script(greeting=config["configurable"].get("greeting", Manner.greeting))
    return create_agent(model, [book], middleware=[HumanInTheLoopMiddleware({"book": True})], context_schema=Manner)
