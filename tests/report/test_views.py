"""The report, as headless Chromium shows it; the trace; and a result in Jupyter."""

import json
import re
import shutil
import subprocess
from collections import defaultdict
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import pytest
from kit import cli
from steps import block, job, on, put, sync, wait

import commsim
from commsim import cce

CHROMIUM = shutil.which("chromium")
OFFLINE = ("--disable-background-networking", "--disable-component-update", "--no-first-run")
MEASURE = """<iframe src="report.html" style="width: 1280px; height: 900px" onload="
  const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  const drawn = (each) => { const box = each.getBoundingClientRect(); return box.width + box.height > 8; };
  const middle = (each) => { const box = each.getBoundingClientRect(); return box.top + box.height / 2; };
  document.body.textContent = JSON.stringify({
    text: page.body.innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: page.scripts.length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    cores: all('.timelines text.strong').map((each) => each.textContent),
    dots: all('.timelines .step').map(middle),
    captions: all('.steps > :nth-child(3n + 2)').map(middle),
    drawn: Object.fromEntries(['.timelines .edge', '.timelines .missing', '.waits .node', '.waits .edge',
      '.heat rect title',
      '.window .allocation'].map((name) => [name, all(name).filter((e) => drawn(e) || drawn(e.parentNode)).length])),
  });"></iframe>"""


def shown(folder):
    """What a browser makes of a run's report."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed; .ci/run installs Debian's")
    assert cli("report", folder).returncode == 0
    assert not re.search(r"https?:|src=|@import", (folder / "report.html").read_text())
    (folder / "measure.html").write_text(MEASURE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", *OFFLINE]
    command = [CHROMIUM, *options, f"--user-data-dir={folder / 'profile'}", "--dump-dom", folder / "measure.html"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True).stdout
    page = json.loads(Text(dom).text)
    assert (page["overflow"], page["scripts"], page["fetched"]) == (0, 0, 0)
    assert np.allclose(page["dots"], page["captions"], atol=3)
    return page


class Text(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags = "", set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_report_of_a_race(copy):
    (copy / "job.py").write_text("raise SystemExit('never run')")
    page = shown(copy / "runs/job")
    assert page["cores"] == [site.actor for site in commsim.SavedRun(copy / "runs/job").findings[0].sites]
    assert [page["drawn"][name] for name in (".timelines .edge", ".timelines .missing", ".heat rect title")] == [
        3,
        1,
        4,
    ]
    assert page["drawn"][".window .allocation"] == 2
    assert "missing: no barrier orders the two on MTE3" in page["text"]
    assert "for i in range(8):" in page["text"]  # the source around the sites


def test_the_report_of_a_hang_with_names_that_look_like_markup(tmp_path, counter):
    name = "<script>inbox"
    commsim.run(counter, 3, args=(0, name), faults=[f"drop:flag={name},rank=2"], out=tmp_path)
    page = shown(tmp_path)
    assert page["drawn"][".waits .node"] == 3 and page["drawn"][".waits .edge"] >= 2
    assert page["drawn"][".timelines .missing"] >= 1
    assert f"{name}[0]" in page["text"] and "injected fault" in page["text"]


@pytest.mark.parametrize("are_senders_known", [True, False])
def test_ranks_that_all_wait_alike_are_one_node_with_an_arrow_only_for_known_senders(tmp_path, are_senders_known):
    """Each waits for all the others. Only an earlier turn shows whose words those are."""

    def kernel(w):
        ub, seen = block(), cce.alloc_ub(8 * w.size, np.int32)
        for peer in range(w.size * are_senders_known):
            put(on(w.flags + 8 * w.me, peer), 1, ub=ub)
        while True:
            cce.copy_gm_to_ubuf(seen, on(w.flags, w.me), 0, 1, w.size, 0, 0)
            sync(cce.PIPE_MTE2, cce.PIPE_S)
            if {seen[8 * peer] for peer in range(w.size) if peer != w.me} == {2}:
                break

    (hang,) = commsim.run(job(kernel), 9, out=tmp_path).findings
    assert [len(edge.waits_for) for edge in hang.waits] == [8 * are_senders_known] * 9
    assert are_senders_known or "each other" not in hang.message
    graph = report_of(tmp_path).partition('<svg class="waits"')[2].partition("</svg>")[0]
    assert (graph.count("<circle"), graph.count("<path"), ">0-8<" in graph) == (1, are_senders_known, True)


def test_the_report_of_a_clean_moe_run(tmp_path):
    assert cli("moe-small", "--out", tmp_path).returncode == 0
    page, run = shown(tmp_path), commsim.SavedRun(tmp_path)
    assert "No finding under schedule early" in page["text"]
    assert page["drawn"][".heat rect title"] > run.settings.ranks
    assert all(each.name in page["text"] for each in run.buffers())


def report_of(folder):
    assert cli("report", folder).returncode == 0
    return (folder / "report.html").read_text()


def test_every_polled_word_of_every_rank_has_all_its_writes(tmp_path):
    def kernel(w):
        for step in range(1, 21):
            put(on(w.flags, w.right), step)
            wait(on(w.flags, w.me), step)

    commsim.run(job(kernel), 6, out=tmp_path)
    histories = re.findall(r"<summary>flags\S*, 20 writes</summary><pre>(.*?)</pre>", report_of(tmp_path), re.DOTALL)
    assert len(histories) == 6
    for history in histories:
        events = [line.split()[1:3] for line in history.splitlines()]
        assert [int(value) for kind, value in events if kind == "store"] == list(range(1, 21))
        assert ("poll", "poll") not in pairwise(kind for kind, _ in events)


def test_the_busiest_link_is_between_two_ranks_and_stores_that_share_a_bin_make_no_stripe(tmp_path):
    def kernel(rows, me):
        tile = cce.alloc_ub(1000, np.int64)
        for owner, count in [(me, 7), (1, 7 * (me == 0)), (0, 2 * (me == 1))]:
            for row in range(count):
                cce.copy_ubuf_to_gm(cce.map_virtual_addr(rows, owner) + 1000 * row, tile, 0, 1, 250, 0, 0)

    def main(rank):
        rank.launch(kernel, rank.world.alloc(7000, np.int64, name="rows"), rank.id)

    commsim.run(main, 3, out=tmp_path)
    page = report_of(tmp_path)
    assert re.findall(r"<li>(rank \d to rank \d): ", page) == ["rank 0 to rank 1", "rank 1 to rank 0"]
    shades = re.findall(r'y="28" width="9" height="13" opacity="(\d+)%"', page)  # rank 2, which only it writes
    assert (len(shades), len(set(shades))) == (120, 1)
    assert " stored in each " in page


def test_a_job_without_traffic_has_no_map(tmp_path):
    commsim.run(lambda rank: rank.launch(cce.get_block_idx), out=tmp_path)
    assert "No bytes went" in (page := report_of(tmp_path)) and 'class="heat"' not in page


def test_jupyter_shows_findings_as_text():
    def main(rank):
        raise ValueError("<img src=x> `<b>` & more")

    page = Text(commsim.run(main, 1)._repr_html_())
    assert "error[crash]" in page.text and "<img src=x> <b> & more" in page.text and "failed: 1 error" in page.text
    assert "img" not in page.tags


@pytest.fixture(scope="module", params=[(), ("drop:flag=count,rank=1",)], ids=["clean", "hung"])
def trace(request, counter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    commsim.run(counter, 3, faults=request.param, out=folder)
    assert cli("trace", folder).returncode == 0
    document, phases = json.loads((folder / "trace.json").read_text()), defaultdict(list)
    assert "logical" in document["otherData"]["time"]
    for event in document["traceEvents"]:
        phases[event["ph"]].append(event)
    return phases, commsim.SavedRun(folder)


def test_slices_nest_on_named_tracks(trace):
    phases, run = trace
    names = {(each["pid"], each["tid"]): each["args"]["name"] for each in phases["M"] if "name" in each["args"]}
    open_until = defaultdict(list)
    for event in sorted(phases["X"], key=lambda each: (each["ts"], -each["dur"])):
        stack, end = open_until[event["pid"], event["tid"]], event["ts"] + event["dur"]
        stack[:] = [each for each in stack if each > event["ts"]]
        assert event["ts"] >= 0 and event["dur"] > 0 and all(end <= each for each in stack)
        stack.append(end)
    slices = {each["args"]["record"]: each for each in phases["X"] if "args" in each}
    for record in run.records():
        event = slices[record.number]
        track = "host" if record.core_kind == "host" else f"vector core {record.core} {record.pipe}"
        assert (names[event["pid"], 0], names[event["pid"], event["tid"]]) == (f"rank {record.rank}", track)


def test_flows_are_paired_and_lead_from_signals_to_waits(trace):
    phases, _ = trace
    slices = {(each["pid"], each["tid"], each["ts"]): each["name"] for each in phases["X"]}
    starts, ends = ({each["id"]: each for each in phases[phase]} for phase in "sf")
    assert starts.keys() == ends.keys() and len(starts) == len(phases["s"]) == len(phases["f"])
    pairs = set()
    for number, start in starts.items():
        assert start["ts"] < ends[number]["ts"] and start["name"] == ends[number]["name"] and ends[number]["bp"] == "e"
        pairs.add(tuple(slices[each["pid"], each["tid"], each["ts"]] for each in (start, ends[number])))
    assert ("atomic count", "poll count") in pairs
    assert all(end in ("poll count", "acquire host barrier") for _, end in pairs)


def test_a_counter_follows_each_flag(trace):
    phases, run = trace
    assert [(each["name"], each["args"]["value"]) for each in phases["C"]] == [
        ("count[0]", value) for value in range(6 if run.findings else 7)
    ]
    assert [each["ts"] for each in phases["C"]] == sorted(each["ts"] for each in phases["C"])
