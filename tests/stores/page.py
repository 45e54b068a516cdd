"""The page, in Chromium. With SCREENSHOTS=FOLDER, the tests save what they see."""

import json

from monitor import Monitor
from peers import Receiver, Section

from ._browser import OTHER_NAME, Browser
from .harness import Lab, Store, require, wait_until

MARKUP = "<img src=x onerror=document.title='run'><script>document.title='run'</script>"
MASK = """function mask(tag, time, record)
  if record.card == nil then return 0, time, record end
  record.last4, record.card = record.card:match("(%d%d%d%d)$"), nil
  record.level = record.level:upper()
  record.user.email = record.user.email:gsub("^[^@]+", "***")
  return 2, time, record
end"""


def stage(name: str) -> str:
    return f'.stage[title$=":{name}"]'


def dummy(name: str, rate: int, record: object) -> Section:
    return {"name": "dummy", "alias": name, "tag": f"shop.{name}", "rate": rate, "dummy": json.dumps(record)}


def start_shop(lab: Lab) -> Monitor:
    """A pipeline with a change, a drop, dead letters and an output that is down."""
    agent, monitor = lab.agent(), Monitor()
    order = {"level": "info", "message": "order paid", "order": 58213, "card": "4242 4242 4242 4242"}
    inputs = [
        dummy("checkout", 120, {**order, "user": {"id": 7741, "email": "ana@example.com"}}),
        dummy("nginx", 340, {"level": "info", "path": "/cart", "status": 200}),
        dummy("probes", 45, {"level": "debug", "path": "/healthz"}),
        agent.tail({"alias": "legacy", "tag": "shop.checkout"}),
    ]
    agent.append('{"level":"warn","message":"order paid","order":58007,"card":4242}\n' * 3)
    inputs[-1]["parser"] = "json"
    filters: list[Section] = [
        {"name": "grep", "alias": "no_debug", "match": "*", "exclude": "level debug"},
        {"name": "lua", "alias": "mask_cards", "match": "shop.checkout", "call": "mask", "code": MASK},
        {"name": "modify", "alias": "add_cluster", "match": "*", "add": "cluster eu-1"},
    ]
    outputs = [
        Receiver().listen().output({"alias": "search"}),
        Receiver(503)
        .listen()
        .output({"alias": "audit", "match": "shop.checkout", "http_passwd": "hunter2", "http_user": "a"}),
    ]
    agent.configure(inputs, outputs, monitor.service({"http_token": "sesame", "hc_period": 3600}), filters)
    monitor.start(agent)
    return monitor


def the_graph_leads_to_records_and_dead_letters(lab: Lab, browser: Browser) -> str:
    origin = f"http://127.0.0.1:{start_shop(lab).port}"
    browser.open(origin)
    browser.wait_for(stage("audit"), "failing")
    browser.wait_for(stage("no_debug"), "dropped")
    browser.wait_for(stage("mask_cards"), "3 dead letters")
    browser.wait_for("#health", "An output is failing")
    browser.wait_for("#problem", "503")
    browser.wait_for("#panel", "attempt to index")
    wait_until(lambda: len(browser.text(".link.live text").split()) == 8, "the links never showed their rates")
    browser.screenshot("overview")

    browser.click(stage("audit"))
    browser.wait_for("#panel", "queued")
    browser.click("#tab-settings")
    browser.wait_for("#panel", "http_passwd\t******")
    browser.screenshot("settings")

    browser.click(stage("mask_cards"))
    browser.wait_for("#panel .old", '"ana@example.com"')
    browser.wait_for("#panel .new", '"***@example.com"')
    wait_until(lambda: browser.text("#panel .verdict").count("changed") > 2, "no more records came")
    browser.screenshot("page")
    browser.click("#pause")
    browser.wait_for("#pause", "Resume")

    loaded = browser.evaluate("performance.getEntriesByType('resource').map(it => it.name)")
    require(all(url.startswith(f"{origin}/") for url in loaded), f"something came from elsewhere: {loaded}")
    require(not (complaints := browser.complaints()), f"the browser complains: {complaints}")
    browser.open(f"{origin}/ui#stage=filter:grep:no_debug", width=420, height=1500, scheme="dark")
    browser.wait_for("#panel .verdict", "dropped")
    browser.screenshot("narrow")
    require(browser.evaluate("document.body.scrollWidth <= innerWidth"), "the page is wider than a phone")
    return f"{len(loaded)} requests, all to the agent"


def another_host_needs_the_token(lab: Lab, browser: Browser) -> str:
    browser.open(f"http://{OTHER_NAME}:{start_shop(lab).port}/#stage=filter:lua:mask_cards")
    browser.wait_for(stage("mask_cards"), "3 dead letters")
    browser.type("#token", "wrong\n")
    browser.wait_for("#refusal", "That is not the token")
    browser.screenshot("locked")
    require(
        "attempt to index" not in browser.evaluate("document.body.textContent"), "a message shows without the token"
    )
    browser.type("#token", "sesame\n")
    browser.wait_for("#panel", "order paid")
    return "locked, then open"


def records_stay_text(lab: Lab, browser: Browser) -> str:
    """The pipeline also has a cycle, and ends while the page is open."""
    agent, monitor = lab.agent(), Monitor()
    source = {**dummy("in", 5, {MARKUP: MARKUP, "id": 9007199254740993}), "tag": "<b>tag</b>\u202e"}
    code = "function f(tag, time, record) error(record.text) end"
    filters: list[Section] = [
        {"name": "modify", "alias": "<i>name</i>", "match": "*", "add": f'text "{MARKUP}"'},
        {"name": "rewrite_tag", "match": "<b>*", "rule": "$text . again true"},
        {"name": "lua", "match": "again", "call": "f", "code": code},
    ]
    agent.configure([source], [{"name": "null", "match": "*"}], monitor.service(), filters)
    monitor.start(agent)
    browser.open(f"http://127.0.0.1:{monitor.port}", scheme="dark")
    browser.wait_for("#panel .reason", MARKUP)
    browser.click(stage("<i>name</i>"))
    browser.wait_for("#panel .new", MARKUP)
    browser.wait_for("#panel .path", MARKUP)
    browser.wait_for("#panel", r"<b>tag</b>\u202e")
    browser.wait_for("#panel", "9007199254740993")
    browser.screenshot("markup")
    require(browser.evaluate("document.querySelectorAll('main :is(img, script, i)').length") == 0, "text became markup")
    require(not (complaints := browser.complaints()), f"the browser complains: {complaints}")
    agent.stop()
    browser.wait_for("#health", "Skidway doesn’t answer")
    return "keys, values, tags, names and reasons are text"


def a_large_idle_pipeline_is_connected_and_can_be_seen_whole(lab: Lab, browser: Browser) -> str:
    agent, monitor = lab.agent(), Monitor()
    inputs = [agent.tail({"tag": f"app{n}.*", "db": f"{n}.db"}, f"none{n}.log") for n in range(12)]
    outputs: list[Section] = [{"name": "null", "match": "app1.*"}, {"name": "null", "match": "app*"}]
    agent.configure(inputs, outputs, monitor.service(), [{"name": "modify", "match": "*", "add": "a b"}])
    monitor.start(agent)
    browser.open(f"http://127.0.0.1:{monitor.port}")
    browser.wait_for(stage("modify.0"), "no records yet")
    links = browser.evaluate("document.querySelectorAll('.link.expected').length")
    require(links == 14, f"{links} links are drawn")
    view = "document.getElementById('viewport')"
    require(browser.evaluate(f"{view}.scrollLeft > 0"), "the view starts beside the graph's middle")
    browser.click("#fit")
    require(browser.evaluate(f"{view}.scrollWidth <= {view}.clientWidth"), "the graph doesn't fit")
    browser.screenshot("idle")
    return f"{links} links before any record"


TESTS = [
    the_graph_leads_to_records_and_dead_letters,
    another_host_needs_the_token,
    records_stay_text,
    a_large_idle_pipeline_is_connected_and_can_be_seen_whole,
]
STORE = Store(Browser, TESTS, debian=["chromium", "chromium-driver"])
