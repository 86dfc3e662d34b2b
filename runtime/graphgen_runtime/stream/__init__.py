"""`langgraph.stream`: transformers, which turn a run's events into the projections of `stream_events(version="v3")`."""

from graphgen_runtime.engine.lazy import lazy_exports

__getattr__ = lazy_exports(
    __name__,
    {
        "stream._types": "ProtocolEvent StreamTransformer",
        "stream.stream_channel": "StreamChannel",
        "stream.run_stream": "AsyncGraphRunStream AsyncSubgraphRunStream GraphRunStream SubgraphRunStream",
        "stream.transformers": "CheckpointsTransformer CustomTransformer DebugTransformer LifecyclePayload "
        "LifecycleTransformer SubgraphStatus SubgraphTransformer TasksTransformer UpdatesTransformer",
    },
)
