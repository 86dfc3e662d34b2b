import re

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import START, MessagesState, StateGraph


class Parrot(BaseChatModel):
    """Repeats the last message, a word at a time."""

    @property
    def _llm_type(self):
        return "parrot"

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for word in re.findall(r"\S+\s*", f"You said: {messages[-1].text}"):
            yield ChatGenerationChunk(message=AIMessageChunk(word))

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        for chunk in self._stream(messages):
            yield chunk

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))


model = Parrot()


async def agent(state: MessagesState):
    return {"messages": [await model.ainvoke(state["messages"])]}


chat = StateGraph(MessagesState).add_node(agent).add_edge(START, "agent").compile()
