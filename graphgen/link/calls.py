"""Rewrites the builder calls of one statement. No expression moves, and no comment is lost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import libcst as cst

from graphgen.link.edits import Bind, CallEdit, Delete, Enter
from graphgen_runtime.constants import START


def comments_in(*nodes: cst.CSTNode) -> list[cst.Comment]:
    found, stack = [], list(reversed(nodes))
    while stack:
        node = stack.pop()
        if isinstance(node, cst.Comment):
            found.append(node)
        else:
            stack += reversed(node.children)
    return found


def dotted_name(text: str) -> cst.Name | cst.Attribute:
    package, _, name = text.rpartition(".")
    return cst.Attribute(dotted_name(package), cst.Name(name)) if package else cst.Name(name)


def without(items: Sequence, positions: set[int]) -> list:
    """Drop arguments or imported names. The new last one ends as the old last one did, but for its comments."""
    kept = [item for position, item in enumerate(items) if position not in positions]
    if kept and kept[-1] is not items[-1]:
        ending = {
            name: getattr(items[-1], name) for name in ("comma", "whitespace_after_arg") if hasattr(kept[-1], name)
        }
        kept[-1] = kept[-1].with_changes(**ending)
    return kept


def lost_comments(before: Sequence[cst.CSTNode], after: Sequence[cst.CSTNode]) -> list[cst.Comment]:
    kept = {id(comment) for comment in comments_in(*after)}
    return [comment for comment in comments_in(*before) if id(comment) not in kept]


class CallRewriter(cst.CSTTransformer):
    def __init__(self, edits: Mapping[int, CallEdit]) -> None:
        self.edits = edits
        self.position = -1
        self.orphans: list[cst.Comment] = []  # for the caller to put above the statement
        # By the id of what a deleted link of a chain left behind: its line break, for the next link to take over.
        self.breaks: dict[int, cst.ParenthesizedWhitespace] = {}

    def on_visit(self, node: cst.CSTNode) -> bool:
        is_text = type(node).__name__ in ("FormattedString", "TemplatedString")
        return not is_text and not isinstance(node, cst.Name | cst.SimpleString | cst.BaseParenthesizableWhitespace)

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """Not dispatching by name halves the time."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        pass

    def on_leave(self, original_node: cst.CSTNode, updated_node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        if isinstance(updated_node, cst.Attribute):
            return self._take_over_break(updated_node)
        if not isinstance(updated_node, cst.Call):
            return updated_node
        self.position += 1
        match self.edits.get(self.position):
            case Enter(entry):
                self.orphans += comments_in(updated_node.func)
                return updated_node.with_changes(func=dotted_name(entry))
            case Bind() as edit:
                return self._bind(updated_node, edit)
            case Delete():
                return self._delete(updated_node)
        return updated_node

    def comments_left_over(self) -> list[cst.Comment]:
        return self.orphans + comments_in(*self.breaks.values())

    def _bind(self, call: cst.Call, edit: Bind) -> cst.Call:
        args = list(call.args)
        if edit.drop_map_at is not None:
            by_name = [n for n, arg in enumerate(args) if arg.keyword and arg.keyword.value == "path_map"]
            args = without(args, set(by_name or [edit.drop_map_at]))
            self.orphans += lost_comments(call.args, args)
        if edit.from_start:
            args.insert(0, cst.Arg(cst.SimpleString(f'"{START}"')))
        return call.with_changes(func=call.func.with_changes(attr=cst.Name(edit.method)), args=args)

    def _delete(self, call: cst.Call) -> cst.BaseExpression:
        method = cst.ensure_type(call.func, cst.Attribute)
        receiver = method.value
        receiver = receiver.with_changes(
            lpar=[*call.lpar, *method.lpar, *receiver.lpar], rpar=[*receiver.rpar, *method.rpar, *call.rpar]
        )
        inside = comments_in(
            method.dot.whitespace_after, call.whitespace_after_func, call.whitespace_before_args, *call.args
        )
        gap = method.dot.whitespace_before
        if isinstance(gap, cst.ParenthesizedWhitespace) and not call.lpar and not method.lpar:
            self.breaks[id(receiver)] = _with_comments(gap, inside)
        else:
            self.orphans += comments_in(gap) + inside
        return receiver

    def _take_over_break(self, link: cst.Attribute) -> cst.Attribute:
        gap = self.breaks.pop(id(link.value), None)
        if gap is None:
            return link
        gap = _with_comments(gap, comments_in(link.dot.whitespace_before))
        return link.with_changes(dot=link.dot.with_changes(whitespace_before=gap))


def _with_comments(gap: cst.ParenthesizedWhitespace, comments: list[cst.Comment]) -> cst.ParenthesizedWhitespace:
    lines = [cst.EmptyLine(gap.indent, gap.last_line, comment) for comment in comments]
    return gap.with_changes(empty_lines=[*gap.empty_lines, *lines])
