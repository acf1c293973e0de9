"""Records what other programs make of the seeded cases, in the JSON files beside this one.

    python tests/oracles/record.py llama.cpp PATH_TO_llama-server
    python tests/oracles/record.py llama-quantize PATH_TO_llama-quantize VERSION
    python tests/oracles/record.py transformers      # needs torch and transformers

The first needs a llama.cpp built with BLAS, as conda-forge's is, and build/candor to convert Hugging Face folders.
"""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT), str(ROOT / "tests" / "support")]

import oracle_cases as cases  # noqa: E402
import quantizer_cases  # noqa: E402

LIKELIEST = 8
ROWS = len(cases.TOKENS) - cases.PROMPT_LENGTH + 1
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


@contextlib.contextmanager
def llama_server(program, model):
    """Yields a function that posts to the server's /completion."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def complete(request):
        with opener.open(f"http://127.0.0.1:{port}/completion", json.dumps(request).encode()) as reply:
            return json.load(reply)

    # An F32 cache and plain attention are llama.cpp's most precise.
    flags = "--host 127.0.0.1 --device none -t 1 -fa off -ctk f32 -ctv f32 --no-warmup --fit off"
    flags += f" -np {BLAS_ROWS} --kv-unified -c 2304 -b 2304 -ub 2304"
    log = model.with_suffix(".log")
    command = [program, "-m", model, "--port", str(port), *flags.split()]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while "server is listening" not in log.read_text(errors="replace"):
                if server.poll() is not None:
                    sys.exit(log.read_text(errors="replace"))
                time.sleep(0.05)
            yield complete
        finally:
            server.kill()


def record_llama_cpp(folder, program):
    ends = range(len(cases.TOKENS) - BLAS_ROWS + 1, len(cases.TOKENS) + 1)
    # The server reports nothing for a token that is not whole UTF-8, so the grammar picks one that is.
    request = {"n_predict": 1, "n_probs": LIKELIEST, "grammar": 'root ::= "a"'}
    request["prompt"] = [cases.TOKENS[:end] for end in ends]
    results = {}
    for case in [*cases.GGUF_CASES, *cases.CHECKPOINT_CASES]:
        model = cases.write_gguf(case, folder, lambda *arguments: run(ROOT / "build" / "candor", *arguments))
        with llama_server(program, model) as complete:
            replies = complete(request)[-ROWS:]
        assert [reply["tokens_evaluated"] for reply in replies] == list(ends[-ROWS:])
        rows = [reply["completion_probabilities"][0]["top_logprobs"] for reply in replies]
        results[case] = [{entry["id"]: round(entry["logprob"], 4) for entry in row} for row in rows]
    version = next(line for line in run(program, "--version").splitlines() if line.startswith("version"))
    return f"llama-server {version}", results


def record_llama_quantize(folder, program, version):
    results = {}
    for shape in quantizer_cases.SHAPES:
        model = quantizer_cases.unquantized_model(shape)
        source = model.write(folder / "in.gguf")
        for quantization in quantizer_cases.QUANTIZATIONS:
            run(program, source, folder / "out.gguf", quantization, "1")
            results[f"{shape}-{quantization}"] = quantizer_cases.outcome(model, folder / "out.gguf")
    return f"llama-quantize {version}", results


def record_transformers(folder):
    import torch
    import transformers

    def likeliest(source, tokens, rows):
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True
        )
        assert not any(report.values()), report
        values, ids = model(torch.tensor([tokens])).logits[0, -rows:].topk(LIKELIEST)
        return [
            {token: round(value, 4) for token, value in zip(*row, strict=True)}
            for row in zip(ids.tolist(), values.tolist(), strict=True)
        ]

    results = {
        case: likeliest(checkpoint().write(folder / case), cases.TOKENS, ROWS)
        for case, checkpoint in cases.CHECKPOINT_CASES.items()
    }
    tokenizer = transformers.AutoTokenizer.from_pretrained(cases.REAL_MODEL)
    text = tokenizer.apply_chat_template(CONVERSATION, tokenize=False, continue_final_message=True)
    tokens = tokenizer.encode(text)
    results[cases.REAL_MODEL] = {"text": text, "tokens": tokens, "rows": likeliest(cases.REAL_MODEL, tokens, 6)}
    return f"transformers {transformers.__version__}, float32", results


def main():
    recorders = {
        "llama.cpp": record_llama_cpp,
        "llama-quantize": record_llama_quantize,
        "transformers": record_transformers,
    }
    if len(sys.argv) < 2 or sys.argv[1] not in recorders:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        source, results = recorders[sys.argv[1]](Path(folder), *sys.argv[2:])
    lines = ",\n".join(f"{json.dumps(case)}: {json.dumps(result)}" for case, result in results.items())
    cases.recording(sys.argv[1]).write_text(f'{{"source": {json.dumps(source)}, "cases": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    main()
