import pytest
import tiny_model


@pytest.fixture
def scripted(tmp_path):
    """Writes a model that gives one reply to everything, and returns its path."""
    return lambda *reply, **options: tiny_model.scripted_model(reply, **options).write(tmp_path / "scripted.gguf")


@pytest.fixture
def hello(scripted):
    return scripted("Hello", ", world", "!!")


@pytest.fixture
def random_model(tmp_path):
    return tiny_model.random_model().write(tmp_path / "random.gguf")
