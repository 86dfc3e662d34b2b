from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode


@tool
def weigh(word: str) -> int:
    """Count the letters."""
    return len(word)


def plan(state: MessagesState):
    call = {"name": "weigh", "args": {"word": state["messages"][-1].text}, "id": "call"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


async def reply(state: MessagesState):
    model = GenericFakeChatModel(messages=iter([f"It weighs {state['messages'][-1].text}"]))
    return {"messages": [await model.ainvoke(state["messages"])]}


chat = StateGraph(MessagesState).add_sequence([plan, ("tools", ToolNode([weigh])), reply]).add_edge(START, "plan")
