"""An agent on the real libraries, beside itself on LangGraph. A pack is slow, so this one also holds our models."""

import subprocess
import sys

import pytest

from tests.pack.site import Site
from tests.support.environment import ROOT

pytestmark = pytest.mark.slow

AGENTS = ROOT / "benchmarks" / "agents"
MODELS = {
    "models.py": """
        import time
        from typing import Generic, TypeVar
        from pydantic import BaseModel

        BUILT = []

        class Slow(int):
            @classmethod
            def __get_pydantic_core_schema__(cls, source, handler):
                BUILT.append(1)
                time.sleep(0.02)
                return handler(int)

        class Line(BaseModel):
            count: Slow

        class Order(BaseModel):
            lines: list[Line]
            parent: "Order | None" = None

        T = TypeVar("T")

        class Page(BaseModel, Generic[T]):
            item: T

        Numbers = Page[int]
        KINDS = Line, Order  # so the classes are made on import
    """
}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("agent"), {"models": MODELS}, "import models, tool_loop")
    site.write({"tool_loop.py": (AGENTS / "tool_loop.py").read_bytes()})
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, AGENTS / "endpoint.py"], stdin=pipe, stdout=pipe, text=True) as endpoint:
        site.env = {"OPENAI_BASE_URL": endpoint.stdout.readline().strip(), "OPENAI_API_KEY": "placeholder"}
        yield site.pack()


def test_it_answers_as_on_langgraph_and_loads_little_of_the_sdk(agent):
    code = (
        "import tool_loop; print(tool_loop.turn('1', 'When?')); print(sum('openai.' in name for name in sys.modules))"
    )
    (answer, loaded), (expected, usual) = agent.packed(code).splitlines(), agent.unpacked(code).splitlines()
    assert answer == expected and "platform four" in answer
    assert int(loaded) < int(usual) / 3


def test_no_module_fails_the_audit_of_names_or_schemas(agent):
    assert "when imports wait" not in agent.report and "schemas" not in agent.report.lower()


def test_the_providers_error_is_raised_with_the_sdks_source_in_its_traceback(agent):
    code = """
        import traceback, openai, tool_loop
        try:
            tool_loop.turn("1", "too much")
        except openai.RateLimitError as error:
            frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
            print(error.status_code, error.code, [each.__name__ for each in type(error).__mro__], frames[-1].line)
    """
    printed = agent.both(code)
    assert printed.startswith("429 rate_limit_exceeded") and "] raise " in printed


def test_eight_threads_race_for_the_first_answer(agent):
    code = """
        import threading, tool_loop
        from concurrent.futures import ThreadPoolExecutor
        start = threading.Barrier(8)

        def ask(number):
            start.wait()
            return tool_loop.turn(str(number), "When?")

        print(*ThreadPoolExecutor(8).map(ask, range(8)), sep="\\n")
    """
    assert len(agent.both(code).splitlines()) == 8


def test_a_schema_is_built_on_first_use_and_once_though_eight_threads_race(agent):
    code = """
        import threading, models
        from concurrent.futures import ThreadPoolExecutor
        start = threading.Barrier(8)

        def use(number):
            start.wait()
            return models.Order(lines=[{"count": "1"}]).lines[0] if number % 2 else models.Line(count="1")

        print(len(models.BUILT), {repr(each) for each in ThreadPoolExecutor(8).map(use, range(8))}, len(models.BUILT))
    """
    assert agent.packed(code) == "0 {'Line(count=1)'} 1"
    assert agent.packed("import models; print(len(models.BUILT))", GRAPHGEN_WAITING="off") == "1"


def test_a_model_without_its_schema_serves_the_programs_own(agent):
    code = """
        import inspect, models, pydantic

        class Box(pydantic.BaseModel):
            anything: object

        class Rush(models.Order):
            hours: int

        print(Box(anything=models.Line.model_construct(count=2)).model_dump_json())
        print(Rush.model_json_schema(), inspect.signature(models.Order))
    """
    assert agent.both(code).startswith('{"anything":{"count":2}}')


def test_a_saved_model_loads_before_its_class_is_used(agent):
    serde = "from {}.checkpoint.serde.jsonplus import JsonPlusSerializer as Serializer\n"
    dump = "from openai.types import CompletionChoice as Choice\n"
    dump += "print(Serializer().dumps_typed(Choice(finish_reason='stop', index=0, text='hi')))"
    dump += "; import pickle; print(pickle.dumps(models.Numbers(item=1)))"
    saved, pickled = agent.unpacked(serde.format("langgraph") + dump).splitlines()
    load = f"import pickle; print(type(Serializer().loads_typed({saved})).__name__, repr(pickle.loads({pickled})))"
    assert agent.packed(serde.format("graphgen_runtime") + load) == "CompletionChoice Page[int](item=1)"


def test_native_libraries_lose_their_debugging_sections(agent):
    import zstandard.backend_c as native

    packed = agent.out / "zstandard" / native.__file__.rpartition("/")[2]
    with open(native.__file__, "rb") as installed:
        assert packed.stat().st_size < len(installed.read())
    assert agent.packed("import zstandard as z; print(z.decompress(z.compress(b'ok')))") == "b'ok'"
