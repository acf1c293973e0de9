"""Records what other programs make of the seeded cases, in the JSON files beside this one.

    python tests/oracles/record.py llama.cpp PATTERN PATH_TO_llama-server
    python tests/oracles/record.py llama-quantize PATTERN PATH_TO_llama-quantize VERSION
    python tests/oracles/record.py transformers PATTERN      # needs torch, accelerate and sentence-transformers

Only the cases in whose names the regular expression PATTERN is found are recorded again. The first two need
build/candor to convert Hugging Face folders. Cases with quantized weights need a llama.cpp built with BLAS, as
conda-forge's is.
"""

import contextlib
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests" / "support")]

import oracle_cases as cases  # noqa: E402
import quantizer_cases  # noqa: E402

LIKELIEST = 8
# llama.cpp rounds activations to 8 bits, except in batches this large, which it gives to BLAS. Asking for this many
# rows of logits at once keeps that noise out of the recording.
BLAS_ROWS = 32
CONVERSATION = [
    {"role": "user", "content": "Name 3 rivers of Europe, and say which is the longest."},
    {
        "role": "assistant",
        "content": "The Danube, the Rhine and the Volga. At about 3,500 km, the longest is the Volga",
    },
]


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout + result.stderr


def candor(*arguments):
    run(ROOT / "build" / "candor", *arguments)


def rounded(vectors):
    return [[round(float(value), 5) for value in vector[: cases.RECORDED_DIMENSIONS]] for vector in vectors]


@contextlib.contextmanager
def llama_server(program, model, more_flags):
    """Yields a function that posts to the server."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post(path, request):
        with opener.open(f"http://127.0.0.1:{port}/{path}", json.dumps(request).encode()) as reply:
            return json.load(reply)

    # An F32 cache and plain attention are llama.cpp's most precise.
    flags = "--host 127.0.0.1 --device none -t 1 -fa off -ctk f32 -ctv f32 --no-warmup --fit off"
    flags += f" --kv-unified -c 2304 -b 2304 -ub 2304 {more_flags}"
    log = model.with_suffix(".log")
    command = [program, "-m", model, "--port", str(port), *flags.split()]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not re.search("server is listening|listening on", log.read_text(errors="replace")):
                if server.poll() is not None:
                    sys.exit(log.read_text(errors="replace"))
                time.sleep(0.05)
            yield post
        finally:
            server.kill()


def llama_cpp_case(folder, program, case):
    model = cases.write_gguf(case, folder, candor)
    if case in cases.EMBEDDING_CASES:
        with llama_server(program, model, "--embeddings") as post:
            replies = [post("embedding", {"content": text, "embd_normalize": -1}) for text in cases.TEXTS]
        return rounded(reply[0]["embedding"][0] for reply in replies)

    tokens = cases.tokens(case)
    prompts = cases.ROWS if case in cases.FAMILY_CASES else BLAS_ROWS
    ends = range(len(tokens) - prompts + 1, len(tokens) + 1)
    # The server reports nothing for a token that is not whole UTF-8, so the grammar picks one that is.
    request = {"n_predict": 1, "n_probs": LIKELIEST, "grammar": 'root ::= "a"'}
    with llama_server(program, model, f"-np {prompts}") as post:
        replies = post("completion", request | {"prompt": [tokens[:end] for end in ends]})[-cases.ROWS :]
    assert [reply["tokens_evaluated"] for reply in replies] == list(ends[-cases.ROWS :])
    rows = [reply["completion_probabilities"][0]["top_logprobs"] for reply in replies]
    return [{entry["id"]: round(entry["logprob"], 4) for entry in row} for row in rows]


def record_llama_cpp(folder, program):
    version = next(line for line in run(program, "--version").splitlines() if line.startswith("version"))
    names = [*cases.GGUF_CASES, *cases.CHECKPOINT_CASES, *cases.EMBEDDING_CASES]
    return f"llama-server {version}", {case: partial(llama_cpp_case, folder, program, case) for case in names}


def record_llama_quantize(folder, program, version):
    def errors(shape, quantization):
        model = quantizer_cases.unquantized_model(shape)
        run(program, model.write(folder / "in.gguf"), folder / "out.gguf", quantization, "1")
        return quantizer_cases.outcome(model, folder / "out.gguf")

    def types(family, quantization):
        candor("convert", quantizer_cases.FAMILIES[family]().write(folder / family), "-o", folder / "in.gguf")
        run(program, folder / "in.gguf", folder / "out.gguf", quantization, "1")
        return quantizer_cases.types(folder / "out.gguf")

    return f"llama-quantize {version}", {
        f"{name}-{quantization}": partial(record, name, quantization)
        for record, names in ((errors, quantizer_cases.SHAPES), (types, quantizer_cases.FAMILIES))
        for name in names
        for quantization in quantizer_cases.QUANTIZATIONS
    }


def record_transformers(folder):
    import sentence_transformers
    import torch
    import transformers

    def likeliest(source, tokens, rows):
        (class_name,) = transformers.AutoConfig.from_pretrained(source).architectures
        model, report = getattr(transformers, class_name).from_pretrained(
            source, dtype=torch.float32, output_loading_info=True
        )
        assert all(re.search("vis|audio|multi_modal", key) for keys in report.values() for key in keys), report
        values, ids = model.float()(input_ids=torch.tensor([tokens])).logits[0, -rows:].topk(LIKELIEST)
        return [
            {token: round(value, 4) for token, value in zip(*row, strict=True)}
            for row in zip(ids.tolist(), values.tolist(), strict=True)
        ]

    def embeddings(source, texts):
        model = sentence_transformers.SentenceTransformer(str(source), model_kwargs={"dtype": torch.float32})
        return rounded(model.encode(texts))

    def tiny(case):
        if case in cases.EMBEDDING_CASES:
            return embeddings(cases.EMBEDDING_CASES[case]().write(folder / case), cases.TEXTS)
        return likeliest(cases.CHECKPOINT_CASES[case]().write(folder / case), cases.tokens(case), cases.ROWS)

    def real():
        tokenizer = transformers.AutoTokenizer.from_pretrained(cases.REAL_MODEL)
        text = tokenizer.apply_chat_template(CONVERSATION, tokenize=False, continue_final_message=True)
        tokens = tokenizer.encode(text)
        return {"text": text, "tokens": tokens, "rows": likeliest(cases.REAL_MODEL, tokens, 6)}

    recorders = {case: partial(tiny, case) for case in [*cases.CHECKPOINT_CASES, *cases.EMBEDDING_CASES]}
    recorders[cases.REAL_MODEL] = real
    recorders[cases.REAL_EMBEDDER] = partial(embeddings, cases.REAL_EMBEDDER, cases.REAL_TEXTS)
    return f"transformers {transformers.__version__}, float32", recorders


def main():
    oracles = {
        "llama.cpp": record_llama_cpp,
        "llama-quantize": record_llama_quantize,
        "transformers": record_transformers,
    }
    if len(sys.argv) < 3 or sys.argv[1] not in oracles:
        sys.exit(__doc__)
    oracle, pattern, *arguments = sys.argv[1:]
    entries = json.loads(cases.recording(oracle).read_text())
    with tempfile.TemporaryDirectory() as folder:
        source, recorders = oracles[oracle](Path(folder), *arguments)
        for case, record in recorders.items():
            if re.search(pattern, case):
                print(case, file=sys.stderr)
                entries[case] = {"source": source, "result": record()}
    lines = ",\n".join(f"{json.dumps(case)}: {json.dumps(entries[case])}" for case in recorders if case in entries)
    cases.recording(oracle).write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
