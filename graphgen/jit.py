"""What a module that 0.1.0 compiled with `--jit` imports."""


def compile_missing_shapes() -> None:
    """Nothing is left to set up: the runtime wires a shape that was not compiled ahead when it is built."""
