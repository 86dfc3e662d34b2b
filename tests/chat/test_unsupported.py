"""What graphgen does not build imports, and says what to do when it is run. Old import paths work."""

from importlib import import_module

import pytest

from graphgen_runtime.engine.unsupported import UNSUPPORTED, UnsupportedError
from graphgen_runtime.pregel.main import NodeBuilder

OLD_AND_PRIVATE = """
    _internal._config.merge_configs _internal._config.patch_config _internal._config.patch_configurable
    _internal._constants.CONFIG_KEY_READ _internal._constants.CONFIG_KEY_RUNTIME _internal._constants.CONFIG_KEY_SEND
    _internal._runnable.RunnableLike _internal._runnable.coerce_to_runnable _internal._typing.DeprecatedKwargs
    pregel.main.Pregel pregel.protocol.PregelProtocol pregel.types.RetryPolicy pregel.types.StateSnapshot
    utils.config.ensure_config utils.config.get_store utils.runnable.RunnableCallable graph.MessageGraph
""".split()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", [*UNSUPPORTED, *OLD_AND_PRIVATE])
def test_the_name_is_langgraphs_and_imports(path):
    module, _, name = path.rpartition(".")
    for package in ("langgraph", "graphgen_runtime"):
        assert hasattr(import_module(f"{package}.{module}"), name)


def test_raw_pregel_is_refused():
    with pytest.raises(UnsupportedError, match="NodeBuilder.*StateGraph"):
        NodeBuilder()
