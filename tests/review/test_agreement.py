"""`check`, `draw` and `diff` see the same gotos and pauses, however they are written."""

import gc

import pytest

from graphgen.checks.run import analyse
from graphgen.review.outline import Survey
from graphgen.review.pairing import Pairing
from graphgen.review.picture import draw_survey
from graphgen.review.survey import survey
from tests.checks import forms
from tests.checks.harness import on_langgraph, traced_in_process
from tests.review.test_draw import arrows_of
from tests.review.versions import changes_of

GOTOS = forms.GOTOS | forms.POSSIBLE_GOTOS | forms.HELD_GOTOS
PAUSES = forms.PAUSES | forms.POSSIBLE_PAUSES


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """Each survey collects garbage, which would walk all that the other tests have imported."""
    gc.freeze()
    yield
    gc.unfreeze()


def seen(folder, source):
    """The names of the findings, and the survey."""
    with traced_in_process(source, folder) as program:
        return {each["name"] for each in analyse(program)["findings"]}, Survey.model_validate(survey(program))


def picture_of(surveyed):
    return draw_survey(surveyed, surveyed.roots, 0)


def said(old, new):
    return [f"{change.sign} {change.text}" for change in changes_of(Pairing(old, new))]


@pytest.mark.parametrize("name", GOTOS)
def test_a_goto(tmp_path, name):
    (_, to_b), (_, to_c) = (seen(tmp_path, forms.program(GOTOS[name], target)) for target in "bc")
    assert {arrow for arrow in arrows_of(picture_of(to_b)) if arrow[0] == "a"} == {("a", "goto", "goto", "b")}
    assert said(to_b, to_c) == ['- goto "a" -> "b"', '+ goto "a" -> "c"']
    # An endless cycle is reported only if it is known to be reached.
    cycle = 'builder.add_edge("b", "b").compile()\n'
    reported = [seen(tmp_path, forms.program(GOTOS[name], target) + cycle)[0] for target in "bc"]
    assert ["no-exit" in names for names in reported] == [True, False]
    if name in forms.GOTOS:
        assert "unknown-target" in seen(tmp_path, forms.program(GOTOS[name], "nowhere"))[0]


@pytest.mark.parametrize("name", PAUSES)
def test_a_pause(tmp_path, name):
    pausing, passing = (forms.program(PAUSES[name], ask=ask) for ask in ("interrupt", "str"))
    assert ["__interrupt__" in on_langgraph(each, "run()", tmp_path) for each in (pausing, passing)] == [True, False]
    (reported, old), (silent, new) = seen(tmp_path, pausing), seen(tmp_path, passing)
    assert ("no-checkpointer" in reported, "no-checkpointer" in silent) == (name in forms.PAUSES, False)
    assert [["a", "interrupt()"] in [box.lines for box in picture_of(each).boxes()] for each in (old, new)] == [
        True,
        False,
    ]
    assert said(old, new) == ['~ node "a" has 0 interrupt() calls, not 1']
    _, reworded = seen(tmp_path, pausing.replace("ok?", "sure?"))
    assert said(old, reworded) == ['~ node "a" asks something else with interrupt()']


def test_a_caught_interrupt_is_no_pause(tmp_path):
    form = 'def act(state):\n    try:\n        ASK("ok?")\n    except Exception:\n        pass'
    reported, surveyed = seen(tmp_path, forms.program(form))
    assert "caught-interrupt" in reported and ["a"] in [box.lines for box in picture_of(surveyed).boxes()]


def test_the_commands_agree_on_a_source_and_on_its_output(graphgen, project):
    form = (
        'def ask():\n    return ASK("ok?")\ndef act(state):\n    to = "TARGET"\n    ask()\n    return Command(goto=to)'
    )
    project.write({"app.py": forms.program(form), "new.py": forms.program(form, "c", "str")})
    project.compile("app.py", "compiled")
    checked = graphgen("check", "app.py").out
    assert '"a" calls interrupt()' in checked and '"c" never runs' in checked and '"b" never runs' not in checked
    drawn = graphgen("draw", "compiled").out
    assert 'n_a("a<br>interrupt()")' in drawn and 'n_a -.->|"goto"| n_b' in drawn
    changes = ['~ node "a" has 0 interrupt() calls, not 1', '- goto "a" -> "b"', '+ goto "a" -> "c"']
    assert [line.strip() for line in graphgen("diff", "compiled", "new.py").out.splitlines()[1:-2]] == changes
