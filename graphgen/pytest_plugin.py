"""`pytest --graphgen`, which runs a project's own tests with `langgraph` served by graphgen."""

from __future__ import annotations

import pytest

import graphgen


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("graphgen")
    group.addoption("--graphgen", action="store_true", help="serve langgraph.* from graphgen")
    group.addoption(
        "--graphgen-real-storage",
        action="store_true",
        help="the same, for tests that use a saver, store or cache of another distribution, such as Postgres",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This is the last moment before the project's own code is imported."""
    options = early_config.known_args_namespace
    if options.graphgen or options.graphgen_real_storage:
        try:
            graphgen.compat.install(real_storage=options.graphgen_real_storage)
        except ImportError as error:
            raise pytest.UsageError(
                "--graphgen comes too late: another plugin has imported LangGraph. Turn it off with -p no:NAME, "
                "or run: python -m graphgen_runtime -m pytest --graphgen"
            ) from error


def pytest_report_header(config: pytest.Config) -> str | None:
    is_on = config.option.graphgen or config.option.graphgen_real_storage
    return f"langgraph: served by graphgen {graphgen.__version__}" if is_on else None
