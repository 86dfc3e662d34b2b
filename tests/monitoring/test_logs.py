"""Log records reach LangGraph's loggers and the logger "graphgen", once each."""

import logging
from logging.handlers import BufferingHandler

import pytest

from tests.support.chat import OURS, on_both


@pytest.fixture
def listen(monkeypatch):
    """Gives a logger a handler, and returns the list of that handler's records."""

    def listen(name, level=logging.NOTSET, handler=None):
        logger, handler = logging.getLogger(name), handler or BufferingHandler(100)
        monkeypatch.setattr(logger, "handlers", [handler])
        if name:
            logger.setLevel(level)
        return handler.buffer

    yield listen
    for name in ("langgraph", "graphgen"):
        logging.getLogger(name).setLevel(logging.NOTSET)


def stray_send(side):
    builder = side.StateGraph(dict).add_node("a", lambda state: {}).set_entry_point("a")
    builder.add_conditional_edges("a", lambda state: [side.Send("nowhere", {})]).compile().invoke({"n": 1})


def test_records_have_langgraphs_loggers_and_levels(listen):
    def scenario(side):
        records, attempts = listen("langgraph", logging.INFO), iter([0, 1])
        retry = side.RetryPolicy(initial_interval=0, jitter=False, retry_on=ZeroDivisionError)
        builder = side.StateGraph(dict).add_node("a", lambda state: {"n": 1 / next(attempts)}, retry_policy=retry)
        builder.set_entry_point("a").compile().invoke({"n": 1})
        builder.add_edge("a", side.END)
        stray_send(side)
        return list(
            {record.name: (record.name, record.levelname, bool(record.exc_info)) for record in records}.values()
        )

    assert len(on_both(scenario)) == 3


@pytest.mark.parametrize("names", ["langgraph", "graphgen", "langgraph graphgen"])
@pytest.mark.parametrize("has_root_handler", [False, True])
def test_each_handler_gets_a_record_once(listen, monkeypatch, capsys, names, has_root_handler):
    monkeypatch.setattr(logging.root, "handlers", [])
    heard = {name: listen(name) for name in names.split() + [""] * has_root_handler}
    stray_send(OURS)
    for name, (record,) in heard.items():
        assert "nowhere" in record.getMessage() and record.name.startswith(name)
    assert capsys.readouterr().err == ""


def test_one_handler_on_both_loggers_gets_a_record_once(listen):
    handler = BufferingHandler(100)
    listen("langgraph", handler=handler), listen("graphgen", handler=handler)
    stray_send(OURS)
    assert len(handler.buffer) == 1


@pytest.mark.parametrize(("quiet", "printed"), [("langgraph", 0), ("graphgen", 0), ("another", 1)])
def test_either_logger_silences_a_warning(listen, monkeypatch, capsys, quiet, printed):
    monkeypatch.setattr(logging.root, "handlers", [])
    logging.getLogger(quiet).setLevel(logging.ERROR)
    stray_send(OURS)
    assert capsys.readouterr().err.count("nowhere") == printed
