"""Random calls on a program, as expressions. A `<name n>` in one stands for something that the thread holds by then."""

import re

from tests.differential.programs import SIDES

THREAD = {"configurable": {"thread_id": "t"}}
LEAVE_AFTER = "  # closed after chunk "
MODES = ("values", "updates", "tasks", "checkpoints", "debug", "custom")


def random_calls(program):
    if not program.is_saved:
        return [_run(program, _input(program), None) for _ in range(1 + program.dice.below(3))]
    dice = program.dice
    calls = [_edit(program) if dice.chance(5) else _run(program, _input(program), "<thread 0>")]
    for _ in range(dice.below(5)):
        calls.append(dice.pick(_go_on, _go_on, _go_on, _go_on, _edit, _edit, _travel, _redirect)(program))
        if "<onward" in calls[-1] and dice.chance(20):
            calls.append(_travel(program, "stopped"))
        if dice.chance(25):
            place = dice.pick("thread", "past", "child", "child_past")
            calls.append(_call(program, "get_state", f"<{place} {dice.below(6)}>", "subgraphs=True"))
    if dice.chance(35):
        place = f"<{dice.pick('thread', 'child')} {dice.below(3)}>"
        calls.append(_call(program, "get_state_history", place, *dice.pick((), ("limit=3",))))
    return calls


def _call(program, method, *arguments):
    is_async = program.dice.chance(97 if program.is_async else 30) and not program.is_in_sqlite
    return f"graph.{'a' * is_async}{method}({', '.join(arguments)})"


def _input(program):
    return program.root.update(program.dice, "in")


def _go_on(program):
    return _run(program, f"<onward {program.dice.below(6)}>", program.dice.pick(*["<thread 0>"] * 5, "<past 0>"))


def _travel(program, place=None):
    dice = program.dice
    given = dice.pick("None", "None", "None", _input(program), "Command(resume=<word 0>)", _command(program))
    return _run(program, given, f"<{place or dice.pick('past', 'past', 'child_past')} {dice.below(6)}>")


def _redirect(program):
    return _run(program, program.dice.pick(_input(program), "None", _command(program)), "<thread 0>")


def _command(program):
    dice, root = program.dice, program.root
    node = dice.pick(*root.nodes)
    can_send = node not in root.children or not root.children[node].remembers
    goto = f"Send({node!r}, {{'log': ['sent']}})" if can_send and dice.chance(30) else repr(node)
    parts = (f"update={root.update(dice, 'command')}", f"goto={goto}", "resume=<answers 0>")
    return f"Command({', '.join(dice.some(parts, 2))})"


def _run(program, given, config):
    dice, settings, options = program.dice, [], []
    method = dice.pick("invoke", "invoke", "stream") if config is None else dice.pick("invoke", "stream")
    if program.is_endless or dice.chance(8):
        settings.append(f"'recursion_limit': {2 + dice.below(7)}")
    if method == "invoke" and "delta" not in program.keys and dice.chance(6):  # with one, 1.2.9 can deadlock
        settings.append(f"'max_concurrency': {1 + dice.below(2)}")
    if program.uses_langchain and dice.chance(40):
        settings.append("'callbacks': [BaseCallbackHandler()]")
    if method == "stream":
        options.append(f"stream_mode={dice.pick(dice.some(MODES, 3), dice.pick(*MODES))!r}")
        options += ["subgraphs=True"] if dice.chance(50 if program.root.children else 10) else []
    if config and dice.chance(40):
        options.append(f"durability={dice.pick('sync', 'exit', 'exit', 'async')!r}")
    if dice.chance(6):
        options.append(f"{dice.pick(*SIDES)}={dice.some(program.root.nodes, 2)}")
    if dice.chance(6):
        options.append(dice.pick("version='v2'", "output_keys='log'", "output_keys=['log']"))
    if program.often["drain"]:
        options.append("control=RunControl()")
    if program.has("oddity"):
        options.append("context={'user': 'u'}")
    if settings:
        config = f"{{{', '.join([f'**{config}', *settings] if config else settings)}}}"
    call = _call(program, method, given, *([config] if config else []), *options)
    runs_as_pulled = method == "stream" and not re.search("custom|subgraphs|step_timeout", call + program.source)
    return f"{call}{LEAVE_AFTER}{1 + dice.below(4)}" if runs_as_pulled and dice.chance(12) else call


def _edit(program):
    dice, graph = program.dice, program.root
    place = dice.pick("thread", "thread", "past", *(("child", "child", "child_past") if graph.children else ()))
    config = f"<{place} {dice.below(6)}>"

    def update():
        return f"{graph.update(dice, 'edit')}, <node {dice.below(6)}>"

    if dice.chance(20):
        steps = ([f"StateUpdate({update()})" for _ in range(1 + dice.below(2))] for _ in range(1 + dice.below(2)))
        return _call(program, "bulk_update_state", config, f"[{', '.join(f'''[{', '.join(s)}]''' for s in steps)}]")
    given = dice.pick(
        *[update()] * 3,
        *[graph.update(dice, "edit")] * 2,
        f"None, <node {dice.below(6)}>",
        "None, '__end__'",
        "None, '__copy__'",
        f"[({update()})], '__copy__'",
        f"{_input(program)}, {dice.pick('__input__', '__start__')!r}",
    )
    return _call(program, "update_state", config, given)


def fill_in(call, graph, number):
    """The call with each `<name n>` replaced by a literal. `number` is its place among the calls."""
    owner = [graph]

    def children(snapshot, parent):
        for task in snapshot.tasks:
            if task.state and task.state.metadata:
                child = dict(parent.get_subgraphs())[task.name]
                yield task.state, child
                yield from children(task.state, child)

    def child(n):
        found = list(children(graph.get_state(THREAD, subgraphs=True), graph))
        if not found:
            return THREAD
        snapshot, owner[0] = found[n % len(found)]
        return {"configurable": {key: snapshot.config["configurable"][key] for key in ("thread_id", "checkpoint_ns")}}

    def past(n, config=THREAD):
        history = list(graph.get_state_history(config, limit=n + 1))
        return history[n % len(history)].config if history else config

    def stopped(n):
        """A checkpoint at which a task asked or failed, whatever has become of it since."""
        history = graph.get_state_history(THREAD, limit=12)
        found = [each.config for each in history if any(task.interrupts or task.error for task in each.tasks)]
        return found[n % len(found)] if found else past(n)

    def node(n):
        names = [name for name in owner[0].nodes if not name.startswith("__")]
        return names[n % len(names)]

    def answers(n):
        ids = [pause.id for pause in graph.get_state(THREAD).interrupts]
        if len(ids) > 1 or (ids and n % 3 == 2):
            return {each: f"answer{number}.{at}" for at, each in enumerate(ids[: 1 if n % 2 else None])}
        return f"answer{number}"

    def onward(n):
        snapshot = graph.get_state(THREAD)
        if snapshot.interrupts:
            return Literal(f"Command(resume={answers(n)!r})")
        return None if snapshot.tasks else {"log": [f"in{number}"]}

    names = {
        "thread": lambda _: THREAD,
        "word": lambda _: f"again{number}",
        "child_past": lambda n: past(n % 3, child(n)),
    }
    names |= {each.__name__: each for each in (child, past, stopped, node, answers, onward)}
    return re.sub(r"<(\w+) (\d+)>", lambda found: repr(names[found[1]](int(found[2]))), call)


class Literal(str):
    def __repr__(self):
        return str(self)
