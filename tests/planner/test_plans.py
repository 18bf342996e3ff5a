from hypothesis import given, settings
from hypothesis import strategies as st

from segue import pb
from segue_services.planner import citations, plans

ROLES = ["analyst", "writer"]
junk = st.recursive(
    st.none()
    | st.integers(0, 3)
    | st.sampled_from(["a", "b", "c", "agent-2", "Writer", "@x", "\ud800"])
    | st.text(),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=5,
)
agent = st.fixed_dictionaries(
    {"task": st.just("Do it.")},
    optional=dict.fromkeys(["id", "role", "name", "tier", "provider", "depends_on"], junk),
)
tangled = st.fixed_dictionaries(
    {"task": st.just("Do it."), "id": st.integers(0, 4), "depends_on": st.lists(st.integers(0, 5))}
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(agent | tangled, min_size=1, max_size=10))
def test_any_written_plan_is_repaired_into_a_valid_one(written):
    plan, _ = plans.repair(written, ROLES, [], [], 8)
    plans.check(plan, ROLES)
    assert len(plan.agents) == min(len(written), 8)


def test_a_valid_plan_needs_no_repair():
    written = [
        {"id": "late", "role": "writer", "task": "Join.", "depends_on": ["early"], "tier": "expert"},
        {"id": "early", "role": "Analyst", "task": "Find."},
    ]
    plan, repairs = plans.repair(written, ROLES, [], [], 8)
    assert (repairs, plan.agents[0].depends_on, plan.agents[0].tier) == ([], ["early"], pb.TIER_EXPERT)


SOURCES = [pb.Source(title="Salt", url="https://example.com/Salt_(heat)"), pb.Source(title="a.pdf", page=12)]


def test_only_links_that_a_tool_or_the_user_gave_stay():
    answer = (
        "[Salt](https://example.com/Salt_(heat)#cost), [fake](https://example.com/x), https://example.com/y. "
        "See https://example.org/mine, and `curl https://example.net`."
    )
    assert citations.without_invented_links(answer, SOURCES, ["Read https://example.org/mine"]) == (
        "[Salt](https://example.com/Salt_(heat)#cost), fake, [link removed]. "
        "See https://example.org/mine, and `curl https://example.net`."
    )


def test_a_source_is_cited_by_its_address_or_its_file_and_page():
    assert citations.cited("As (a.pdf, p. 12) says.", SOURCES) == SOURCES[1:]
    assert citations.cited("As (a.pdf, p. 120) says.", SOURCES) == []
    assert citations.cited(citations.with_sources("No links.", SOURCES), SOURCES) == SOURCES


def test_a_link_ends_where_the_text_around_it_begins():
    answer = "详见https://a.example/x。储存|https://a.example/x|42%| https://a.example/y详见 https://a.example/z—so"
    assert citations.without_invented_links(answer, [], ['{"url": "https://a.example/x"}']) == (
        "详见https://a.example/x。储存|https://a.example/x|42%| [link removed]详见 [link removed]—so"
    )


def test_an_agent_that_builds_on_an_earlier_one_of_its_id_gets_a_new_id():
    written = [
        {"id": "a", "task": "More.", "depends_on": ["a"]},
        {"id": "b", "task": "Join.", "depends_on": ["a"]},
    ]
    plan, _ = plans.repair(written, ROLES, [], ["a"], 8)
    assert {agent.id: agent.depends_on for agent in plan.agents} == {"a-2": ["a"], "b": ["a-2"]}
