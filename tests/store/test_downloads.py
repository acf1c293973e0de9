"""Downloads from a hub that misbehaves, onto a disk that fills, by a process that dies."""

import json
import re
import resource
import signal
from dataclasses import replace

import pytest
from mock_hub import Reply

NAME, FILE = "acme/Tiny-GGUF:Q4_K_M", "tiny-Q4_K_M.gguf"


def busy(status, wait_s=0):
    return lambda reply: Reply(status, headers={"Retry-After": wait_s})


def cut(reply):
    return replace(reply, cut_after=50_000)


def corrupt(reply):
    return replace(reply, body=reply.body[:-1] + b"?")


def test_progress_goes_to_standard_error(candor, repository):
    result = candor("pull", NAME)
    assert result.stdout == f"{NAME} is now stored\n"
    assert re.search(rf"downloading {FILE} +100%", result.stderr)


def test_a_broken_connection_resumes(hub, repository, store):
    hub.faults["content"] += [cut, cut]
    assert store.answer(NAME) == "four"
    assert hub.downloads() == [(FILE, 0), (FILE, 50_000), (FILE, 100_000)]


@pytest.mark.parametrize("status", [200, 416])
def test_a_server_without_ranges_sends_it_all_again(hub, repository, store, status):
    hub.faults["content"] += [cut, lambda reply: Reply(status, repository.files[FILE])]
    assert store.answer(NAME) == "four"
    assert store.blobs()[0].read_bytes() == repository.files[FILE]


@pytest.mark.parametrize("kind", ["revision", "tree", "resolve", "content"])
def test_a_busy_server_is_asked_again(hub, repository, store, kind):
    hub.faults[kind] += [busy(429), busy(503)]
    assert store.answer(NAME) == "four"


def test_a_silent_server_is_left_and_asked_again(candor, hub, repository, stalled_pull):
    candor.env["HF_HUB_DOWNLOAD_TIMEOUT"] = "1"
    process, _ = stalled_pull(NAME)
    assert b"1 s of silence" in process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert hub.downloads()[-1] == (FILE, 50_000)


@pytest.mark.parametrize(
    ("kind", "faults", "message"),
    [
        ("content", [busy(503)] * 6, "status 503; gave up after 6 attempts"),
        ("revision", [busy(429, 3600)], "too many requests.*\n.*3600 s"),
        ("content", [corrupt] * 2, f"{FILE}: the download is corrupt"),
        ("content", [lambda reply: Reply(body=reply.body + b"more")], "more than the .* bytes that it listed"),
        ("content", [lambda reply: Reply(206, b"x", {"Content-Range": "bytes 9-9/99"})], "skipped"),
        ("resolve", [lambda reply: Reply(404)], "lists this file .* but does not have it"),
        (
            "resolve",
            [lambda reply: Reply(403, headers={"X-Error-Code": "GatedRepo"})],
            "gated.*\n.*terms.*\n.*HF_TOKEN",
        ),
        ("revision", [lambda reply: Reply(body=b"<html>Sign in</html>")], "not what a Hugging Face hub sends"),
        ("revision", [lambda reply: Reply(body=b'{"sha": "../../up"}')], "not what a Hugging Face hub sends"),
        ("tree", [lambda reply: Reply(body=b'[{"type": "file"}]')], "not what a Hugging Face hub sends"),
        ("tree", [lambda reply: Reply(body=b"[" * 10_000_000)], "not what a Hugging Face hub sends"),
        ("tree", [lambda reply: Reply(body=b" " * 17_000_000)], "over the limit of 16 MiB"),
        ("tree", [lambda reply: Reply(body=b"[]", headers={"Link": '<?cursor=0>; rel="next"'})] * 100, "100 pages"),
    ],
)
def test_a_failure_is_named_and_the_next_pull_works(candor, hub, repository, store, kind, faults, message):
    hub.faults[kind] += faults
    assert re.search(message, candor.error("pull", NAME, limits={resource.RLIMIT_DATA: 256 << 20}))
    assert "ready" not in store.states().values()
    assert list(store.cache.glob("*/snapshots/*/*")) == []
    assert store.answer(NAME) == "four"


def test_a_redirect_cannot_read_a_local_file(candor, hub, repository, store, tmp_path):
    (tmp_path / "mine").write_bytes(repository.files[FILE])
    hub.faults["resolve"].append(lambda reply: Reply(302, headers={"Location": (tmp_path / "mine").as_uri()}))
    assert '"file"' in candor.error("pull", NAME)
    assert store.leftovers() == []


def test_one_corrupt_transfer_is_repeated(candor, hub, repository, store):
    hub.faults["content"].append(corrupt)
    assert "does not match its hash" in candor("pull", NAME, "--log-disable").stderr
    assert [blob.read_bytes() for blob in store.blobs()] == [repository.files[FILE]]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_download_is_not_a_model_and_resumes(candor, hub, repository, store, stalled_pull, how):
    process, _ = stalled_pull(NAME)
    process.send_signal(how)
    assert process.wait(60) == -how
    assert store.states() == {NAME: "unfinished"}
    assert "not stored" in candor.error("show", NAME)
    assert store.answer(NAME) == "four"
    assert hub.downloads() == [(FILE, 0), (FILE, 50_000)]
    assert store.states() == {NAME: "ready"}


def test_a_damaged_partial_file_is_found_out(hub, repository, store, stalled_pull):
    stalled_pull(NAME)[0].kill()
    store.blobs()[0].write_bytes(bytes(50_000))
    assert store.answer(NAME) == "four"
    assert hub.downloads() == [(FILE, 0), (FILE, 50_000), (FILE, 0)]


def test_a_killed_update_leaves_the_old_model(candor, repository, saying, store, stalled_pull):
    candor("pull", NAME)
    repository.files[FILE] = saying("newer")
    stalled_pull(NAME)[0].kill()
    assert store.answer(NAME) == "four"
    assert "has been updated" in candor("pull", NAME).stdout
    assert store.answer(NAME) == "newer"
    assert [blob.read_bytes() for blob in store.blobs()] == [repository.files[FILE]]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda _: b"<!DOCTYPE html><html></html>", "HTML"),
        (lambda model: model[:-1000], "truncated"),
        (lambda model: model.replace(b"llama", b"mamba"), '"mamba" is not supported'),
        (lambda model: model.replace(b"gpt-2", b"gpt-9"), '"gpt-9"'),
    ],
)
def test_an_upload_that_cannot_be_run_replaces_nothing(candor, repository, store, spoil, cause):
    good = repository.files[FILE]
    repository.files[FILE] = spoil(good)
    assert cause in candor.error("pull", NAME)
    assert "ready" not in store.states().values()
    repository.files[FILE] = good
    candor("pull", NAME)
    repository.files[FILE] = spoil(good)
    assert "the stored model stays" in candor.error("pull", NAME)
    assert store.answer(NAME) == "four"
    assert [blob.read_bytes() for blob in store.blobs()] == [good]


@pytest.mark.parametrize("limit_bytes", [0, 70_000])
def test_a_failed_write_loses_nothing(candor, hub, repository, saying, store, limit_bytes):
    candor("pull", NAME)
    repository.files[FILE] = saying("newer")
    assert "cannot write" in candor.error("pull", NAME, limits={resource.RLIMIT_FSIZE: limit_bytes})
    assert store.answer(NAME) == "four"
    candor("pull", NAME)
    assert hub.downloads()[-1] == (FILE, limit_bytes)
    assert store.answer(NAME) == "newer"


def test_what_cannot_fit_is_refused_beforehand(candor, hub, store):
    files = {f"m-{number:05}-of-00200.gguf": b"%d" % number for number in range(1, 201)}
    hub.add("acme/m", files).false_claims = {path: {"size": 1 << 40} for path in files}
    assert re.search(r"needs 204800.0 GiB more in .* free\n.*HF_HUB_CACHE", candor.error("pull", "acme/m"))
    assert hub.downloads() == store.leftovers() == []


@pytest.mark.parametrize("same_store", [True, False])
def test_two_pulls_download_once(candor, hub, repository, stalled_pull, tmp_path, same_store):
    first, gate = stalled_pull(NAME)
    with candor.start("pull", NAME, env={} if same_store else {"CANDOR_HOME": str(tmp_path / "other")}) as second:
        assert b"waiting for another process" in second.stderr.readline()
        gate.set()
        assert first.wait(60) == second.wait(60) == 0
    assert hub.downloads() == [(FILE, 0)]


def test_a_pull_holds_up_no_reader(candor, repository, store, stalled_pull):
    candor("pull", "acme/Tiny-GGUF:Q8_0")
    stalled_pull(NAME)
    assert store.answer("acme/Tiny-GGUF:Q8_0") == "eight"
    assert store.states() == {NAME: "unfinished", "acme/Tiny-GGUF:Q8_0": "ready"}


@pytest.mark.parametrize(
    ("path", "hash_"),
    [
        ("../../../../up.gguf", None),
        ("a/../../../../../up.gguf", None),
        ("{folder}/up.gguf", None),
        ("..\\up.gguf", None),
        ("up\x1b[2J.gguf", None),
        ("up\n.gguf", None),
        ("up\0.gguf", None),
        ("up\u202e.gguf", None),
        ("u" * 300 + ".gguf", None),
        ("up.gguf", "../../../../up"),
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_a_file_that_would_leave_its_folder_or_steer_a_terminal_is_ignored(candor, hub, tmp_path, path, hash_):
    path = path.format(folder=tmp_path)
    hub.add("acme/m", {path: b"GGUF"}).false_claims = {path: {"oid": hash_}} if hash_ else {}
    stderr = candor("pull", "acme/m", status=1).stderr
    assert re.fullmatch(r"notice: ignoring .*\nerror: .*holds no model.*\n.*\n", stderr)
    assert stderr.replace("\n", "").isprintable()
    assert hub.downloads() == list(tmp_path.rglob("up*")) == []


def test_the_hub_cannot_rename_a_repository_into_a_path(hub, repository, store):
    hub.faults["revision"].append(
        lambda reply: Reply(body=json.dumps({"id": "../up", "sha": repository.commit}).encode())
    )
    assert store.answer(NAME) == "four"
    assert store.states() == {NAME: "ready"}
