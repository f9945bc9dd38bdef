import pytest

# A short job spends half of its time in drawing plots and in collecting JAX's garbage.
LEAN = """
    import gc, sys, types
    gc.disable()
    sys.modules["jaxpinn.plots"] = types.SimpleNamespace(save_all=lambda *arguments: None)
    from jaxpinn.cli import run
    run()
"""


@pytest.fixture(scope="session")
def lean_jaxpinn(python):
    """Start the command line in a process of its own, which draws no plots."""
    return lambda *arguments, **environment: python(*arguments, script=LEAN, **environment)
