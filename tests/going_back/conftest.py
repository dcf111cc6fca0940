from tests.workspaces.conftest import at_a_desk  # noqa: F401
