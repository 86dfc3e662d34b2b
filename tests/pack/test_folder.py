"""What a packed folder holds, and what its loader does."""

import sys

import pytest

from tests.deploy.tools import attempt, isolated, python_of, run


def test_it_answers_on_a_bare_python_and_runs_as_a_script(shop):
    assert shop.packed("print(app.graph.invoke({'log': []}))") == "{'log': ['a']}"
    assert run(*isolated(), "-B", shop.out) == ""
    assert not (shop.out / "shop" / "orders.py").exists()


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import shop.unused; print(shop.unused.NAME)", "never imported in the build"),
        ("import shop.latin, shop.marked; print(ascii(shop.latin.NAME), shop.marked.NAME)", "'caf\\xe9' marked"),
        ("import mall.east, mall.west; print(mall.east.NAME, mall.west.NAME, mall.__file__)", "east west None"),
        ("import importlib.resources as r; print((r.files('shop') / 'data/prices.json').read_text())", '{"mug": 4}'),
        ("import os, shop; print(os.listdir(os.path.dirname(shop.__file__) + '/data'))", "['prices.json']"),
        ("import pkgutil, shop.plugins as p; print(*(m.name for m in pkgutil.iter_modules(p.__path__)))", "card cash"),
        ("import inspect, shop; print(inspect.getsource(shop.Return))", "class Refund(Order): ..."),
        ("import runpy; runpy.run_module('shop', run_name='__main__')", "the shop is open"),
        ("import importlib.metadata as m; print(m.version('shop'))", "1.0"),
        ("import importlib.metadata as m; print(m.entry_points(group='shop.payment')['card'].load())", "card"),
    ],
)
def test_a_library_is_whole(shop, code, printed):
    assert shop.both(code) == printed


def test_licences_are_kept(shop):
    assert (shop.out / "shop-1.0.dist-info" / "licenses" / "LICENSE").read_text() == "Do as you like."


def test_an_uncaught_error_shows_the_librarys_source_and_not_the_loader(any_shop):
    for start in ("shop.orders.fail()", "threading.Thread(target=shop.orders.fail).start(); sys.exit(1)"):
        printed = any_shop.failure(f"import shop, threading; {start}")
        assert 'orders.py", line 10, in fail\n    raise ValueError("no such order")  # the failing line' in printed
    assert "graphgen_pack" not in any_shop.failure("import shop.broken")


def test_the_collector_is_quiet_in_an_import_and_then_as_the_host_had_it(shop):
    code = """
        import gc
        gc.set_threshold(123, 4, 5)
        import shop.collector
        try:
            import shop.broken
        except RuntimeError:
            print(shop.collector.THRESHOLD, gc.get_threshold()[:2], gc.isenabled())
    """
    assert shop.packed(code) == "0 (123, 4) True"


def test_a_worker_process_loads_the_libraries_too(shop):
    code = """
        import multiprocessing, shop
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(shop.defined.fresh).size.name)
    """
    assert shop.packed(code) == "SMALL"


def test_another_python_is_told_so(shop):
    other = python_of("3.12" if sys.version_info[1] != 12 else "3.13")
    result = attempt(*isolated(other), "-B", shop.out)
    assert f"ImportError: This folder was packed for {sys.implementation.cache_tag} " in result.stderr
    assert result.stderr.endswith("Pack it again on the Python and platform that you deploy.\n")
