"""A support agent that looks up orders freely, and waits for a person's approval before it refunds one.

    python approval_agent.py "Please refund order 1042"     # pauses, and saves the thread in SQLite
    python approval_agent.py --approve                      # any time later; or --reject

The model is scripted, unless OPENAI_BASE_URL names an OpenAI-compatible endpoint. Then OPENAI_MODEL and
OPENAI_API_KEY apply, and langchain-openai is needed.
"""

import argparse
import json
import os
import re
import time
from typing import Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

PROMPT = SystemMessage("You handle refunds for a shop. Look an order up before you refund it.")
ORDERS = {1042: "a kettle, 39.00 EUR, delivered broken", 1043: "two mugs, 18.00 EUR, in transit"}


@tool
def look_up(order: int) -> str:
    """Describe an order."""
    return ORDERS.get(order, "no such order")


@tool
def refund(order: int) -> str:
    """Pay an order back to the customer."""
    return f"order {order} is refunded"


TOOLS = [look_up, refund]
NEEDS_APPROVAL = {refund.name}


class ScriptedModel(BaseChatModel):
    """Stands in for a model: it looks up the order that the customer names, refunds it, and reports."""

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.reply_to(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self.reply_to(messages)
        for word in re.findall(r"\S+\s*", reply.text):
            time.sleep(0.05)
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [{**call, "args": json.dumps(call["args"])} for call in reply.tool_calls]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=calls))

    def reply_to(self, messages):
        last = messages[-1]
        request = next(message for message in reversed(messages) if message.type == "human")
        number = re.search(r"\d+", request.text)
        if number is None:
            return AIMessage("Which order is it about?")
        order = int(number[0])
        if last is not request and (last.name == refund.name or order not in ORDERS):
            return AIMessage(f"Result: {last.text}.")
        name = look_up.name if last is request else refund.name
        return AIMessage("", tool_calls=[{"name": name, "args": {"order": order}, "id": f"call_{len(messages)}"}])


def chat_model():
    if not os.environ.get("OPENAI_BASE_URL"):
        return ScriptedModel()
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(
        model=os.environ.get("OPENAI_MODEL", "default"),
        base_url=os.environ["OPENAI_BASE_URL"],
        api_key=os.environ.get("OPENAI_API_KEY", "none"),
    ).bind_tools(TOOLS)


def agent(state: MessagesState):
    return {"messages": chat_model().invoke([PROMPT, *state["messages"]])}


def after_agent(state: MessagesState):
    names = {call["name"] for call in state["messages"][-1].tool_calls}
    if not names:
        return END
    return "approval" if names & NEEDS_APPROVAL else "tools"


def approval(state: MessagesState) -> Command[Literal["tools", "agent"]]:
    calls = state["messages"][-1].tool_calls
    if interrupt([f"{call['name']} {call['args']}" for call in calls]) == "approve":
        return Command(goto="tools")
    refusals = [ToolMessage("a person rejected this", name=call["name"], tool_call_id=call["id"]) for call in calls]
    return Command(update={"messages": refusals}, goto="agent")


builder = StateGraph(MessagesState)
builder.add_node(agent)
builder.add_node(approval)
builder.add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "agent")
builder.add_conditional_edges("agent", after_agent, ["approval", "tools", END])
builder.add_edge("tools", "agent")
graph = builder.compile()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("request", nargs="?", default="Please refund order 1042")
    action.add_argument("--approve", dest="decision", action="store_const", const="approve")
    action.add_argument("--reject", dest="decision", action="store_const", const="reject")
    parser.add_argument("--database", default="approvals.sqlite")
    parser.add_argument("--thread", default="customer-1")
    args = parser.parse_args()

    thread = {"configurable": {"thread_id": args.thread}}
    with SqliteSaver.from_conn_string(args.database) as saver:
        graph.checkpointer = saver
        waiting = bool(graph.get_state(thread).interrupts)
        if waiting != bool(args.decision):
            parser.error("this thread waits for --approve or --reject" if waiting else "nothing waits for a decision")
        result = graph.invoke(Command(resume=args.decision) if waiting else {"messages": args.request}, thread)
    for pause in result.get("__interrupt__", ()):
        print("Waiting for --approve or --reject:", ", ".join(pause.value))
    if "__interrupt__" not in result:
        print(result["messages"][-1].text)


if __name__ == "__main__":
    main()
