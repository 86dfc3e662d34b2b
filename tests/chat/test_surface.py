"""Each name that graphgen serves under `langgraph.` exists there too, and takes the arguments that it takes there."""

import inspect
from importlib import import_module
from typing import TypedDict

import pytest
from typing_extensions import NoDefault

from tests.support.chat import ORACLE, OURS, on_both

MODULES = {
    "graph": "StateGraph START END MessagesState add_messages MessageGraph",
    "graph.state": "StateGraph START END CompiledStateGraph",
    "graph.message": "MessagesState add_messages REMOVE_ALL_MESSAGES push_message MessageGraph AnyMessage Messages",
    "graph.ui": "push_ui_message delete_ui_message ui_message_reducer AnyUIMessage UIMessage RemoveUIMessage",
    "constants": "START END TAG_NOSTREAM TAG_HIDDEN TASKS Send Interrupt",
    "types": """Command Send Overwrite RetryPolicy default_retry_on TimeoutPolicy GraphOutput interrupt Interrupt
        StateUpdate CachePolicy StateSnapshot PregelTask StreamWriter StreamMode All Checkpointer Durability StreamPart
        ValuesStreamPart UpdatesStreamPart MessagesStreamPart CustomStreamPart CheckpointStreamPart TasksStreamPart
        DebugStreamPart TaskPayload TaskResultPayload CheckpointPayload DebugPayload""",
    "config": "get_stream_writer get_config get_store",
    "runtime": "Runtime get_runtime ExecutionInfo RunControl ServerInfo",
    "errors": """InvalidUpdateError GraphRecursionError EmptyInputError EmptyChannelError GraphBubbleUp ParentCommand
        ErrorCode NodeError NodeTimeoutError NodeCancelledError GraphInterrupt GraphDrained TaskNotFound NodeInterrupt
        create_error_message""",
    "managed": "RemainingSteps IsLastStep",
    "managed.is_last_step": "RemainingSteps IsLastStep",
    "channels": """LastValue BinaryOperatorAggregate EphemeralValue Topic UntrackedValue AnyValue BaseChannel
        DeltaChannel NamedBarrierValue LastValueAfterFinish NamedBarrierValueAfterFinish""",
    "channels.any_value": "AnyValue",
    "channels.base": "BaseChannel",
    "channels.binop": "BinaryOperatorAggregate",
    "channels.delta": "DeltaChannel",
    "channels.ephemeral_value": "EphemeralValue",
    "channels.last_value": "LastValue LastValueAfterFinish",
    "channels.named_barrier_value": "NamedBarrierValue NamedBarrierValueAfterFinish",
    "channels.topic": "Topic",
    "channels.untracked_value": "UntrackedValue",
    "typing": "StateT ContextT InputT OutputT",
    "version": "__version__",
    "checkpoint.base": """BaseCheckpointSaver Checkpoint CheckpointMetadata CheckpointTuple ChannelVersions
        SerializerProtocol empty_checkpoint copy_checkpoint""",
    "checkpoint.memory": "InMemorySaver MemorySaver",
    "checkpoint.sqlite": "SqliteSaver",
    "checkpoint.sqlite.aio": "AsyncSqliteSaver",
    "checkpoint.serde.jsonplus": "JsonPlusSerializer",
    "checkpoint.serde.encrypted": "EncryptedSerializer",
    "store.base": "BaseStore Item SearchItem GetOp PutOp SearchOp ListNamespacesOp IndexConfig",
    "store.memory": "InMemoryStore",
    "cache.base": "BaseCache",
    "cache.memory": "InMemoryCache",
    "cache.sqlite": "SqliteCache",
    "callbacks": "GraphCallbackHandler GraphInterruptEvent GraphResumeEvent",
    "stream": """StreamChannel StreamTransformer ProtocolEvent GraphRunStream AsyncGraphRunStream SubgraphRunStream
        AsyncSubgraphRunStream CheckpointsTransformer CustomTransformer DebugTransformer LifecycleTransformer
        SubgraphTransformer TasksTransformer UpdatesTransformer""",
    "stream.transformers": "MessagesTransformer ValuesTransformer SubgraphStatus _TasksLifecycleBase",
    "stream._mux": "StreamMux",
    "stream._types": "ProtocolEvent StreamTransformer",
    "warnings": """LangGraphDeprecationWarning LangGraphDeprecatedSinceV05 LangGraphDeprecatedSinceV10
        LangGraphDeprecatedSinceV11""",
    "pregel": "Pregel",
    "_internal._runnable": "RunnableCallable",
}
# What LangChain 1.7 needs of LangGraph 1.3.
NEWER = {"types": "TracePolicy omit_payload", "errors": "is_invalid_resume"}

SAVER = """get get_tuple list put put_writes delete_thread get_delta_channel_history copy_thread prune
    delete_for_runs"""
STORE = "get put search delete list_namespaces batch"


def with_async(names):
    return " ".join(f"{name} a{name}" for name in names.split())


MEMBERS = {
    "graph.StateGraph": """add_node add_sequence set_node_defaults add_edge add_conditional_edges set_entry_point
        set_finish_point set_conditional_entry_point validate compile""",
    "types.Command": "PARENT",
    "runtime.Runtime": "merge override",
    "runtime.ExecutionInfo": "patch",
    "runtime.RunControl": "request_drain drain_requested drain_reason",
    "checkpoint.base.BaseCheckpointSaver": f"{with_async(SAVER)} get_next_version",
    "checkpoint.memory.InMemorySaver": with_async(SAVER),
    "checkpoint.sqlite.SqliteSaver": f"{SAVER} from_conn_string setup",
    "checkpoint.sqlite.aio.AsyncSqliteSaver": f"{with_async(SAVER)} from_conn_string setup",
    "checkpoint.serde.jsonplus.JsonPlusSerializer": "dumps_typed loads_typed",
    "checkpoint.serde.encrypted.EncryptedSerializer": "dumps_typed loads_typed from_pycryptodome_aes",
    "store.base.BaseStore": with_async(STORE),
    "store.memory.InMemoryStore": with_async(STORE),
    "cache.base.BaseCache": with_async("get set clear"),
}
GRAPH_METHODS = with_async(
    """invoke stream batch get_state get_state_history update_state bulk_update_state clear_cache get_subgraphs
    get_graph stream_events"""
) + (
    " with_config copy validate pipe astream_log as_tool get_input_jsonschema get_output_jsonschema"
    " get_context_jsonschema"
)
GRAPH_VALUES = """name checkpointer store cache step_timeout stream_mode debug interrupt_before_nodes
    interrupt_after_nodes input_channels output_channels stream_channels stream_channels_list stream_channels_asis"""
MADE_BY_THE_ENGINE = {"StreamMux", "Pregel", "CompiledStateGraph", "GraphRunStream", "AsyncGraphRunStream"}


def both(module):
    return [import_module(f"{package}.{module}") for package in ("langgraph", "graphgen_runtime")]


def missing_parameters(theirs, ours):
    """The parameters of LangGraph's callable that ours lacks, or has in another position."""
    try:
        wanted, offered = (inspect.signature(function).parameters for function in (theirs, ours))
    except (TypeError, ValueError):  # a constant, an alias or a built-in
        return []
    kinds = {parameter.kind for parameter in offered.values()}
    positions = [name for name, parameter in offered.items() if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]

    def is_offered(position, parameter):
        if parameter.kind == parameter.KEYWORD_ONLY:
            return parameter.name in offered or parameter.VAR_KEYWORD in kinds or parameter.name.startswith("__")
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            return positions[position : position + 1] == [parameter.name] or parameter.VAR_POSITIONAL in kinds
        return True

    return [parameter.name for at, parameter in enumerate(wanted.values()) if not is_offered(at, parameter)]


def compare(theirs, ours, names):
    for name in names.split():
        expected, found = getattr(theirs, name), getattr(ours, name)
        if isinstance(expected, str) and name != "__version__":
            assert found == expected, name
        elif name not in MADE_BY_THE_ENGINE:
            assert missing_parameters(expected, found) == [], name


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("module", MODULES)
def test_module(module):
    compare(*both(module), MODULES[module])


@pytest.mark.parametrize("module", NEWER)
def test_newer_names(module):
    assert all(callable(getattr(both(module)[1], name)) for name in NEWER[module].split())


@pytest.mark.parametrize("path", MEMBERS)
def test_class(path):
    module, _, name = path.rpartition(".")
    compare(*(getattr(found, name) for found in both(module)), MEMBERS[path])


@pytest.mark.parametrize("name", MODULES["typing"].split())
def test_type_variables_have_their_defaults(name):
    theirs, ours = (getattr(getattr(module, name), "__default__", NoDefault) for module in both("typing"))
    assert repr(ours) == repr(theirs)


def builder(side):
    return side.StateGraph(TypedDict("State", {"n": int})).add_node("a", lambda state: None).set_entry_point("a")


def test_graph_methods():
    compare(builder(ORACLE).compile(), builder(OURS).compile(), GRAPH_METHODS)


def test_attributes():
    def scenario(side):
        made = builder(side)
        graph = made.compile()
        schemas = [
            getattr(getattr(made, f"{role}_schema"), "__name__", None)
            for role in ("state", "context", "input", "output")
        ]
        values = {name: getattr(graph, name) for name in GRAPH_VALUES.split()}
        return list(made.nodes), sorted(made.edges), schemas, list(graph.nodes), values, graph.validate() is graph

    assert on_both(scenario)[-1]


@pytest.mark.parametrize("name", ["attach_node", "attach_edge", "attach_branch"])
def test_the_insides_of_langgraphs_engine_say_so(name):
    with pytest.raises(AttributeError, match="LangGraph's engine.*get_graph"):
        getattr(builder(OURS).compile(), name)
