"""Reviewing a change: `diff`, `draw` and `verify`.

A trace surveys a program into outlines. Two surveys are paired and compared, and an outline or a pair is drawn.
"""
