"""The page, in headless Chromium."""

import json
import re
import shutil

import pytest
import served_models
import tiny_model
from playwright.sync_api import expect, sync_playwright
from servers import wait_until

from bench.cards import lavapipe, posing_cards

MARKUP = '<img src="/bait" onerror="window.ran = 1"><script>window.ran = 1</script>'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def visit(browser):
    """Opens a server's page. No script may fail, and nothing may be asked of another address."""
    pages, faults = [], []

    def open_page(server, view="chat", **options):
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options).new_page()
        pages.append(page)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: ("bait" in sent.url or server.url not in sent.url) and faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{server.url}/#{view}")
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def say(page, text, model=None):
    """The reply's element."""
    if model:
        page.get_by_label("Model", exact=True).select_option(f"{model}:latest")
    count = page.locator(".assistant").count()
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")
    return page.locator(".assistant").nth(count)


def finished(reply):
    expect(reply).to_have_attribute("aria-busy", "false")
    return reply


def serving(serve, *pieces, flags=()):
    server = serve(*flags)
    server.add_model("one", tiny_model.scripted_model(pieces))
    return server


def test_a_reply_tells_how_it_was_made_and_survives_a_reload(visit, serve):
    page = visit(serving(serve, "Hello", ", world"))
    page.get_by_text("System prompt").click()
    page.get_by_label("System prompt").fill("Be brief. " * 10)
    facts = finished(say(page, "Hi", "one")).locator(".facts li")
    expect(facts).to_contain_text(["one:latest on cpu (", "tokens/s", "0 of 1", " of 512"])
    with page.expect_request("**/api/chat") as sent:
        expect(finished(say(page, "Again")).locator(".facts")).to_contain_text("128 of ")
    assert [turn["role"] for turn in sent.value.post_data_json["messages"]] == ["system", "user", "assistant", "user"]

    page.reload()
    expect(page.locator(".markdown")).to_have_text(["Hello, world"] * 2)
    expect(page.get_by_label("System prompt")).to_have_value("Be brief. " * 10)
    press(page, "New conversation")
    expect(page.locator(".user")).to_have_count(0)
    press(page, "Hi")
    expect(page.locator(".user")).to_have_text(["Hi", "Again"])
    press(page, "Delete Hi")
    expect(page.locator(".user")).to_have_count(0)
    wait_until(lambda: page.evaluate("localStorage.length") == 0)


def test_markdown_is_shown_and_code_is_copied(visit, serve):
    page = visit(serving(serve, "**Bold**\n\n| a |\n|---|\n| b |\n\n", "```c\nif (a < b && c)\n", "\tgo();\n```"))
    reply = finished(say(page, "Hi", "one"))
    expect(reply.locator("strong, td, figcaption span")).to_have_text(["Bold", "b", "c"])
    reply.locator(".code button").click()
    expect(reply.locator(".code button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "if (a < b && c)\n\tgo();"


def test_what_people_and_models_write_stays_text(visit, serve, tmp_path):
    model = tiny_model.scripted_model([MARKUP, "\n\n![picture](/bait) [link](javascript:window.ran=1) <b>b</b>"])
    page = visit(serve("-m", model.write(tmp_path / "model.gguf")))
    # The server lets no such name through.
    page.route("**/api/tags", lambda route: route.fulfill(body=route.fetch().text().replace("model.gguf", "<i>it")))
    page.reload()
    expect(page.get_by_label("Model", exact=True)).to_contain_text("<i>it")
    reply = finished(say(page, MARKUP))
    expect(reply.locator(".markdown p")).to_have_text([MARKUP, "picture link <b>b</b>"])
    expect(page.locator(".user, #conversations button:first-child")).to_have_text([MARKUP] * 2)
    expect(reply.locator(".facts")).to_contain_text("<i>it")
    assert page.locator("#chat-view :is(img, script, b, i, #messages a[href])").count() == 0
    assert page.evaluate("window.ran") is None
    page.get_by_role("link", name="Models").click()
    expect(page.locator(".model h2")).to_contain_text("<i>it")
    expect(page.locator("#models-view").get_by_role("button")).to_have_count(0)


def test_what_only_looks_like_markdown_is_kept(visit, server):
    page = visit(server)
    render = "async (text) => (await import('./page/markdown.js')).renderMarkdown(text).textContent.trim()"
    for text in ("~5 min (~300 s), or 5~10 and 20~30", r"\(x\) and \[ a \]", "*a " * 6000 + "b"):
        assert page.evaluate(render, text) == text
    assert page.evaluate(render, "~~gone~~ *so*") == "gone so"


def test_two_tabs_lose_nothing_and_a_long_conversation_opens_at_its_end(visit, serve):
    server = serving(serve, "Hello")
    server.add_model("endless", served_models.endless())
    first = visit(server)
    expect(say(first, "From the first", "endless")).to_contain_text("on and " * 1000)
    second = first.context.new_page()
    second.goto(server.url)
    finished(say(second, "From the second", "one"))
    press(first, "Stop")
    expect(first.locator("#conversations li")).to_have_count(2)
    first.reload()
    expect(first.get_by_role("button", name="Retry")).to_be_in_viewport()
    first.locator("#conversations button").nth(2).click()
    expect(first.locator(".user")).to_have_text(["From the first", "From the second"])


def test_reasoning_is_folded(visit, server):
    reply = finished(say(visit(server), "Hi", "thinker"))
    expect(reply.locator(".markdown")).to_have_text("It is four.")
    expect(reply.get_by_text("Let me see.")).to_be_hidden()
    reply.get_by_text("Reasoning").click()
    expect(reply.get_by_text("Let me see.")).to_be_visible()


def test_a_reply_streams_and_can_be_stopped_and_retried(visit, serve):
    server = serve()
    server.add_model("endless", served_models.endless())
    server.add_model("hello", served_models.hello())
    page = visit(server)
    reply = say(page, "Hi", "endless")
    expect(reply).to_contain_text("on and on and")
    page.get_by_role("link", name="Machine").click()
    expect(page.locator("#speed")).to_have_text(re.compile(r"^[\d,.]+ tokens/s · peak"))
    page.get_by_role("link", name="Chat").click()
    press(page, "Stop")
    expect(finished(reply)).to_contain_text("Stopped.")
    wait_until(lambda: server.metric("candor:requests_cancelled_total") == 1)
    page.get_by_label("Model", exact=True).select_option("hello:latest")
    press(page, "Retry")
    expect(page.locator(".markdown")).to_have_text(["Hello, world!!"])


def test_refusals_and_a_lost_server_are_told(visit, serve):
    server = serving(serve, "Hello")
    page = visit(server)
    expect(say(page, "long " * 200, "one").locator(".problem")).to_contain_text("prompt is too long")
    expect(finished(say(page, "Short")).locator(".markdown")).to_have_text("Hello")
    server.process.terminate()
    expect(page.locator("#trouble")).to_contain_text("The server does not answer")
    press(page, "Retry")
    expect(page.locator(".assistant").last).to_contain_text(re.compile(r"Hello\s*The server does not answer"))


def test_stored_conversations_open_or_are_left_alone(visit, server):
    page = visit(server)
    messages = [{"role": "user", "content": "Old"}, {"role": "assistant", "content": "Kept"}]
    first = {"format": 1, "id": "a", "changedAt": 1, "model": "gone:latest", "system": "", "messages": messages}
    stored = {"a": json.dumps(first), "b": json.dumps(first | {"format": 2, "id": "b"}), "c": "{"}
    stored = {f"candor.conversation.{name}": text for name, text in stored.items()}
    page.evaluate("(stored) => Object.assign(localStorage, stored)", stored)
    page.reload()
    expect(page.locator(".markdown")).to_have_text("Kept")
    expect(page.locator("#model :checked")).to_have_text("gone:latest (not here)")
    expect(page.locator("#conversations")).to_contain_text("2 not shown")
    assert page.evaluate("({...localStorage})") == stored


def test_a_full_storage_is_told(visit, server):
    page = visit(server)
    page.evaluate("""() => {
        for (let size = 2 ** 22; size >= 1; size /= 2) try { localStorage[size] = "x".repeat(size); } catch {}
    }""")
    expect(finished(say(page, "Hi", "hello"))).to_contain_text("Hello, world")
    expect(page.locator("#storage-problem")).to_contain_text("not saved")


def test_a_key_is_asked_for_until_it_is_right_by_keyboard_alone(visit, serve):
    page = visit(serving(serve, "Hello", flags=["--api-key", "secret"]))
    for key in ("wrong", "secret"):
        expect(page.get_by_text("It refused that one.")).to_be_visible(visible=key == "secret")
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type(key + "\n")
    expect(page.locator("#model")).to_have_value("one:latest")
    for _ in range(12):
        if page.evaluate("document.activeElement.id") != "draft":
            page.keyboard.press("Tab")
    page.keyboard.type("Hi\n")
    expect(page.locator(".markdown")).to_have_text("Hello")
    assert "secret" not in page.evaluate("JSON.stringify(localStorage)")


def test_a_model_is_pulled_loaded_unloaded_and_deleted(visit, serve, registry, saying):
    registry.add("library/new:latest", model=saying("seven"))
    server = serve()
    page = visit(server)
    page.get_by_role("link", name="Pull one.").click()
    for name, place, outcome in [("absent", "#pull-problem", "absent"), ("new", "#pull-status", "Pulled new.")]:
        page.get_by_label("Pull a model").fill(name)
        press(page, "Pull")
        expect(page.locator(place)).to_contain_text(outcome)
    press(page, "Load…")
    press(page, "Load with 512 tokens")
    expect(page.locator(".model")).to_contain_text("Loaded on cpu")
    press(page, "Unload")
    expect(page.locator("#activity")).to_have_text("0 loaded")
    expect(page.get_by_text("Unloading…")).to_have_count(0)
    press(page, "Delete")
    expect(page.locator(".model")).to_have_count(0)
    assert server.get("/api/tags").json["models"] == []


def test_the_slider_shows_what_fits_and_the_machine_what_is_taken(visit, serve, candor):
    if not lavapipe():
        pytest.skip(".ci/run installs the lavapipe that can pose as a card")
    small_card = posing_cards(1, candor.binary, candor.folder) | {"FAULT": "small-heap", "FAULT_AMOUNT": "250"}
    server = serve("--device", "vulkan0", env=small_card)
    server.add_model("vast", tiny_model.scripted_model(["Hi"], context=2**24))
    page = visit(server, "machine")
    card = page.locator(".device", has_text="vulkan0")
    expect(card.locator(".badge")).to_have_text("not verified yet")
    findings = json.loads(candor("doctor", "--json", status=None).stdout)["findings"]
    expect(page.locator(".finding")).to_have_count(len(findings))

    page.get_by_role("link", name="Models").click()
    press(page, "Load…")
    page.get_by_role("slider").press("End")
    expect(page.locator(".chooser")).to_contain_text(re.compile("does not fit.*can bind at most"))
    for _ in range(9):
        page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".chooser")).to_contain_text(re.compile("786,432 tokens.*does not fit.*Too much by"))
    expect(page.get_by_role("button", name="Load with")).to_be_disabled()
    page.get_by_role("slider").press("Home")
    expect(page.locator(".chooser .badge")).to_have_text("fits")
    press(page, "Load with 512 tokens")

    page.get_by_role("link", name="Machine").click()
    expect(card).to_contain_text(re.compile(r"Weights \d+ .*KV cache \d+ .*vast:latest · 1 layer · context 512"))
    expect(card.locator(".badge")).to_have_text("verified")
    server.post("/api/generate", model="vast", keep_alive=0)
    assert server.get("/candor/machine").json["devices"][0]["has_passed"]


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_it_fits_a_phone_in_either_scheme(visit, serve, scheme, is_dark):
    server = serving(serve, "x" * 200, "\n```\n" + "y" * 200 + "\n```")
    page = visit(server, viewport={"width": 340, "height": 640}, color_scheme=scheme)
    finished(say(page, "z" * 200, "one"))
    for view, filled in [("Machine", ".finding"), ("Models", ".model"), ("Chat", ".code")]:
        page.get_by_role("link", name=view).click()
        page.locator(filled).first.wait_for(state="attached")
        overflows = page.locator("html, main, #scroller").evaluate_all(
            "(all) => all.map((e) => e.scrollWidth - e.clientWidth)"
        )
        assert set(overflows) == {0}, view
    red = page.evaluate(r"Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))")
    assert (red < 128) == is_dark
    press(page, "History")
    expect(page.get_by_role("button", name="New conversation")).to_be_visible()
