"""Run a few graphs under one monitoring tool, and print its spans as JSON trees. Nothing is sent anywhere."""

import asyncio
import contextlib
import json
import operator
import re
import sys
from typing import Annotated, TypedDict


def in_memory_provider():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def take():
        spans = exporter.get_finished_spans()
        exporter.clear()
        return [
            (
                span.context.span_id,
                span.parent and span.parent.span_id,
                {"name": span.name, "status": span.status.status_code.name, **span.attributes}
                | {"events": [event.name for event in span.events]},
            )
            for span in spans
        ]

    return provider, take


def openllmetry():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    provider, take = in_memory_provider()
    LangchainInstrumentor().instrument(tracer_provider=provider)
    return [], take


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    provider, take = in_memory_provider()
    LangChainInstrumentor().instrument(tracer_provider=provider)
    return [], take


def langfuse():
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, take = in_memory_provider()
    keys = {"public_key": "none", "secret_key": "none", "base_url": "http://langfuse.invalid"}
    Langfuse(**keys, tracer_provider=provider, span_exporter=InMemorySpanExporter(), httpx_client=no_network())
    return [CallbackHandler()], take


def no_network():
    import httpx

    return httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(404)))


def sentry():
    import sentry_sdk
    from sentry_sdk.integrations.langchain import LangchainIntegration
    from sentry_sdk.integrations.langgraph import LanggraphIntegration
    from sentry_sdk.transport import Transport

    items = []

    class InMemory(Transport):
        def capture_envelope(self, envelope):
            items.extend(envelope.items)

    sentry_sdk.init(
        dsn="http://none@sentry.invalid/1",
        transport=InMemory,
        traces_sample_rate=1.0,
        default_integrations=False,
        auto_enabling_integrations=False,
        integrations=[LanggraphIntegration(), LangchainIntegration()],
    )

    def take():
        sentry_sdk.flush()
        spans = [span for item in items if item.type == "span" for span in item.payload.json["items"]]
        errors = [(id(item), None, {"name": "error"}) for item in items if item.type == "event"]
        items.clear()
        return errors + [
            (
                span["span_id"],
                span.get("parent_span_id"),
                {"name": span["name"], "status": span["status"]}
                | {key: each["value"] for key, each in span["attributes"].items() if key.startswith("gen_ai")},
            )
            for span in spans
        ]

    return [], take


def scenarios(callbacks):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import END, START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import Command, Send, interrupt

    class State(TypedDict):
        log: Annotated[list, operator.add]

    def say(word):
        return lambda state: {"log": [word]}

    def one(action, **options):
        return StateGraph(State).add_node("only", action).add_edge(START, "only").compile(**options)

    def jump(state):
        return Command(goto=[Send("work", {"log": [n]}) for n in "ab"])

    def route(state):
        return "child"

    builder = StateGraph(State).add_node(jump, destinations=("work",)).add_node("work", say("worked"))
    builder.add_node("child", one(say("inner"), name="Child")).add_edge(START, "jump").add_edge("child", END)
    flow = builder.add_conditional_edges("work", route, ["child"]).compile(name="Flow")

    def size(word: str) -> int:
        """Count a word's letters."""
        return len(word)

    def model(state):
        calls = [{"name": "size", "args": {"word": "six"}, "id": "1"}] if len(state["messages"]) == 1 else []
        reply = AIMessage("Three.", tool_calls=calls)
        return {"messages": GenericFakeChatModel(messages=iter([reply])).invoke(state["messages"])}

    builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([size])).add_edge(START, "model")
    agent = builder.add_conditional_edges("model", tools_condition).add_edge("tools", "model").compile()
    asks = one(lambda state: {"log": [interrupt("Go on?")]}, checkpointer=InMemorySaver())
    config, empty = {"callbacks": callbacks, "configurable": {"thread_id": "1"}}, {"log": []}
    return {
        "invoke": lambda: flow.invoke(empty, config),
        "stream": lambda: list(flow.stream(empty, config)),
        "ainvoke": lambda: asyncio.run(flow.ainvoke(empty, config)),
        "agent": lambda: agent.invoke({"messages": "How long is six?"}, config),
        "async agent": lambda: asyncio.run(agent.ainvoke({"messages": "How long is six?"}, config)),
        "pause": lambda: asks.invoke(empty, config),
        "resume": lambda: asks.invoke(Command(resume="yes"), config),
        "failure": lambda: one(lambda state: 1 / 0).invoke(empty, config),
    }


def trees(spans, parent=None):
    known = {id for id, _, _ in spans}
    found = [
        {key: steady(value) for key, value in fields.items()} | {"children": trees(spans, id)}
        for id, above, fields in spans
        if (above if above in known else None) == parent
    ]
    return sorted(found, key=lambda span: json.dumps(span, sort_keys=True))


def steady(value):
    """Without random ids, and with JSON parsed, since the order of its keys means nothing."""
    if not isinstance(value, str):
        return value
    value = re.sub(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", "ID", value)
    try:
        return json.loads(value)
    except ValueError:
        return value


if __name__ == "__main__":
    callbacks, take = globals()[sys.argv[1]]()  # before the program imports LangGraph, as these tools advise
    report = {}
    for name, run in scenarios(callbacks).items():
        with contextlib.suppress(ZeroDivisionError):
            run()
        report[name] = trees(take())
    print(json.dumps({"engine": sys.modules["langgraph"].__name__, "spans": report}, indent=1, sort_keys=True))
