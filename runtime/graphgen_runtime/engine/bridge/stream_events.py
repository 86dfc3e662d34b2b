"""`stream_events(version="v3")` and its async twin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphgen_runtime.engine.bridge import MESSAGE_EVENTS
from graphgen_runtime.engine.core.config import ensure_config, patch_configurable
from graphgen_runtime.engine.names import CONF, CONFIG_KEY_CHECKPOINT_NS, NS_SEP
from graphgen_runtime.stream._mux import StreamMux, TransformerFactory
from graphgen_runtime.stream.run_stream import AsyncGraphRunStream, GraphRunStream
from graphgen_runtime.stream.transformers import (
    LifecycleTransformer,
    MessagesTransformer,
    SubgraphTransformer,
    ValuesTransformer,
)

_BUILT_IN = (ValuesTransformer, MessagesTransformer, LifecycleTransformer, SubgraphTransformer)


def project(
    graph: Any,
    input: Any,
    config: Any,
    is_async: bool,
    transformers: Sequence[TransformerFactory] | None = None,
    **options: Any,
) -> GraphRunStream | AsyncGraphRunStream:
    if clash := options.keys() & {"stream_mode", "subgraphs"}:
        raise TypeError(f"version='v3' takes no {' or '.join(sorted(clash))}: its transformers decide what is streamed")
    ns = ensure_config(graph.config, config)[CONF].get(CONFIG_KEY_CHECKPOINT_NS)
    factories = [*_BUILT_IN, *(graph.stream_transformers or ()), *(transformers or ())]
    mux = StreamMux(factories=factories, is_async=is_async, scope=tuple(ns.split(NS_SEP)) if ns else ())
    modes = sorted({mode for transformer in mux.transformers for mode in transformer.required_stream_modes})
    stream = graph.astream if is_async else graph.stream
    config = patch_configurable(config, {MESSAGE_EVENTS: True})
    parts = stream(input, config, stream_mode=modes, subgraphs=True, version="v2", **options)
    return (AsyncGraphRunStream if is_async else GraphRunStream)(mux).start(parts)
