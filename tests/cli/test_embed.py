"""`candor embed`. tests/oracles checks the numbers against other programs."""

import json

import numpy as np
import pytest
import tiny_model


@pytest.fixture
def embedder(tmp_path):
    model = tiny_model.random_model(context=1024)
    model.metadata["llama.pooling_type"] = 1
    return model.write(tmp_path / "embedder.gguf")


def vectors(result):
    return np.array([json.loads(line) for line in result.stdout.splitlines()])


def test_each_text_gets_a_unit_vector_wherever_it_comes_from(candor, embedder, tmp_path):
    expected = vectors(candor("embed", embedder, "one", "żółw two"))
    assert expected.shape == (2, tiny_model.WIDTH)
    np.testing.assert_allclose(np.linalg.norm(expected, axis=1), 1, atol=1e-6)
    assert expected[0] @ expected[1] < 0.99

    saved = "\ufeffone\r\n\r\n  \r\nżółw two\r\n"
    (tmp_path / "texts.txt").write_bytes(saved.encode())
    for result in (
        candor("embed", embedder, "-f", "texts.txt"),
        candor("embed", embedder, input=saved),
        candor("embed", "-m", embedder, "-p", "one", "-p", "żółw two"),
    ):
        np.testing.assert_array_equal(vectors(result), expected)


def test_the_mean_is_the_mean_of_each_token(candor, embedder):
    def raw(pooling, *texts):
        return vectors(candor("embed", embedder, "--pooling", pooling, "--embd-normalize", -1, *texts))

    each_token = np.concatenate([raw("CLS", "abc"), raw("last", "a", "ab", "abc")])
    np.testing.assert_allclose(raw("mean", "abc")[0], each_token.mean(axis=0), atol=1e-3)


def test_many_texts_keep_their_order_and_one_may_exceed_the_batch(candor, embedder):
    texts = [f"{number} " * (1 + number % 9) for number in range(70)] + ["x" * 700]
    together = vectors(candor("embed", embedder, *texts))
    assert len(together) == len(texts)
    for index in (0, 33, 70):
        np.testing.assert_allclose(together[index], vectors(candor("embed", embedder, texts[index]))[0], atol=1e-3)


def test_a_text_is_never_cut(candor, embedder):
    assert "text 2 has 1025 tokens, and the context holds 1024" in candor.error("embed", embedder, "a", "x" * 1024)


def test_an_embedding_model_does_not_chat(candor, embedder):
    assert "use `candor embed`" in candor.error("run", embedder, "Hi")
