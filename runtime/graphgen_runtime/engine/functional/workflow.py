"""What `@entrypoint` makes: a graph whose one node takes the run's input, and writes the result and `previous`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, get_args, get_origin

from graphgen_runtime.engine.api.graph import Pregel
from graphgen_runtime.engine.core.bind import Collector
from graphgen_runtime.engine.core.program import Program
from graphgen_runtime.engine.core.shape import Reads, Shape
from graphgen_runtime.engine.core.specs import NodeSpec
from graphgen_runtime.engine.core.task import Task
from graphgen_runtime.engine.core.wiring import Live, Wiring
from graphgen_runtime.engine.functional.calls import injected
from graphgen_runtime.engine.names import END, PREVIOUS, ROOT, START

ValueT = TypeVar("ValueT")
SaveT = TypeVar("SaveT")

_State = TypedDict("_State", {"__end__": Any, "__previous__": Any})


@dataclass(kw_only=True, slots=True, frozen=True)
class final(Generic[ValueT, SaveT]):
    """Return `value` to the caller, and keep `save` as the thread's next `previous`."""

    value: ValueT
    save: SaveT


class Workflow(Pregel[Any, Any, Any, Any]):
    stream_eager = True

    def __init__(self, function: Callable[..., Any], timeout: Any, settings: dict[str, Any]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise NotImplementedError("Generators are not supported in the Functional API. Use a stream writer.")
        policies = {name: settings[name] for name in ("retry_policy", "cache_policy")}
        spec = NodeSpec(function.__name__, function, _State, None)
        spec.set_option("timeout", timeout)
        spec.inherit(policies)
        self.program = _Program(spec, _declared_types(function))
        self.program.policies = policies
        self.name, self.stream_mode, self.stream_transformers, self.debug = "LangGraph", "updates", (), False
        self.config = self.step_timeout = None
        self.interrupt_before_nodes, self.interrupt_after_nodes = [], []
        vars(self).update(settings, output_channels=END, stream_channels=END, node_error_handler_map={})
        vars(self)["retry_policy"] = policies["retry_policy"] or ()

    def get_input_jsonschema(self, config: Any = None) -> dict[str, Any]:
        return _json_schema(self.get_name("Input"), self.program.input_schema)

    def get_output_jsonschema(self, config: Any = None) -> dict[str, Any]:
        return _json_schema(self.get_name("Output"), self.program.output_schema)

    def get_graph(self, config: Any = None, *, xray: int | bool = False) -> Any:
        from graphgen_runtime.engine.drawing.graph import Edge, Graph, Node

        (name, node), ends = *self.program.nodes.items(), {end: Node(end, end, None, None) for end in (START, END)}
        nodes = {name: Node(name, name, node.options.runnable, None), **ends}
        drawn = Graph(nodes, [Edge(START, name), Edge(name, END, conditional=True)])
        for _, child in self.get_subgraphs() if xray else ():
            drawn.expand(name, child.get_graph(config, xray=xray if xray is True or xray < 0 else xray - 1))
        return drawn


class _Program(Program):
    is_eager = True

    def __init__(self, spec: NodeSpec, types: tuple[Any, Any, Any]) -> None:
        builder = Collector(_State)
        builder.nodes[spec.name] = spec
        super().__init__(_Wiring(builder.shape()), builder, builder.nodes)
        self.schemas, self.input_schema, self.output_schema = types, *types[:2]
        self.shape = self.shape._replace(input=Reads((ROOT,)), output=Reads((ROOT,)))
        self.output_channels = self.stream_channels = END
        self.output_set = self.stream_set = frozenset((END,))
        # The node takes START's place: the input triggers it, and it reads the input.
        del self.nodes[START]
        node = self.nodes[spec.name]
        node.label, node.triggers, node.reads_plain_state = START, (START,), False
        self.by_label, self.lone_nodes, self.all_read_plain_state = {START: node}, {(START,): node}, False


class _Wiring(Wiring):
    """Every entrypoint has this one, so there is nothing to generate."""

    def __init__(self, shape: Shape) -> None:
        super().__init__("entrypoint")
        self._shape = shape
        self.functions = {START: _plain, shape.nodes[0].name: _awaiting if shape.awaiting() else _plain}


def _plain(task: Task, live: Live) -> None:
    _write(task, getattr(live, task.node.live_name)(task.input, **injected(task)))


async def _awaiting(task: Task, live: Live) -> None:
    _write(task, await getattr(live, task.node.live_name)(task.input, **injected(task)))


def _write(task: Task, result: Any) -> None:
    value, save = (result.value, result.save) if isinstance(result, final) else (result, result)
    task.update = {END: value, PREVIOUS: save}


def _json_schema(title: str, hint: Any) -> dict[str, Any]:
    from pydantic import RootModel, create_model

    return create_model(title, __base__=RootModel[hint]).model_json_schema()


def _declared_types(function: Callable[..., Any]) -> tuple[Any, Any, Any]:
    """Those of the input, the result and what is saved."""
    signature = inspect.signature(function)
    if not signature.parameters:
        raise ValueError("Entrypoint function must have at least one parameter, which takes the run's input")
    given, returned = next(iter(signature.parameters.values())).annotation, signature.return_annotation
    value, save = get_args(returned) if get_origin(returned) is final else (returned, returned)
    given, value, save = (Any if hint in (signature.empty, final) else hint for hint in (given, value, save))
    return given, value, save
