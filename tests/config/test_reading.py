"""A file gives the clean file's result, or an error with its name, the line and the cause."""

import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segue.errors import ConfigError
from segue_services.config import Config
from segue_services.config.files import load_config

CLEAN = """\
providers:
  office:
    api: openai-chat
    base_url: "http://127.0.0.1:8000/v1"
    model: my-model
agents:
  clerk:
    role: Keeps notes in a café 😀.
    tools: [note]
"""
SECRET = "sk-marked-0123456789abcdefghijklmnopqrstuv"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "segue.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


@pytest.fixture
def refusal(load, tmp_path):
    def refusal(content):
        with pytest.raises(ConfigError) as caught:
            load(content)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  # why\n\n"),
        f"---\n{CLEAN}...\n",
        CLEAN + "memory:\ntools:\n  python:\n",
    ],
)
def test_ways_of_saving_give_the_same_config(load, saved):
    assert load(saved).model_dump() == load(CLEAN).model_dump()


def test_json_with_tabs_and_escapes_is_read_too(load):
    clean = load(CLEAN)
    assert load(json.dumps(clean.model_dump(exclude_unset=True), indent="\t")) == clean


@pytest.mark.parametrize(
    ("content", "start", "cause"),
    [
        (CLEAN.replace("agents", "agnets"), "segue.yaml:6: agnets:", "Did you mean `agents`?"),
        (CLEAN.replace("base_url", "baseUrl"), "segue.yaml:4: providers.office.baseUrl:", "`base_url`?"),
        (
            "server:\n  tls:\n    cert: a\n    kye: b\n",
            "segue.yaml:4: server.tls.kye:",
            "Did you mean `key`?",
        ),
        ("limits:\n  zzz: 1\n", "segue.yaml:2: limits.zzz:", "Known: delegation_depth, "),
        (CLEAN.replace("openai-chat", "open-ai"), "segue.yaml:3: providers.office.api:", "'openai-chat'"),
        (
            CLEAN.replace("my-model", "${NO_SUCH}"),
            "segue.yaml:5: providers.office.model:",
            "NO_SUCH is not set",
        ),
        ('home: "${A:-${B}}"\n', "segue.yaml:1: home:", "no other variable"),
        ('home: "${A:-open"\n', "segue.yaml:1: home:", "must end with }"),
        ('agents: {"\\ud800": {}}\n', "segue.yaml:1: agents:", "half of a character"),
        (CLEAN + "providers: {}\n", "segue.yaml:10: providers:", "already on line 1"),
        (CLEAN + "    role: Again.\n", "segue.yaml:10: agents.clerk.role:", "already on line 8"),
        (CLEAN.replace("[note]", "note"), "segue.yaml:9: agents.clerk.tools:", "Expected a list"),
        (CLEAN.replace("clerk", "the/clerk"), "segue.yaml:7: agents.the/clerk:", "pattern"),
        ("agents:\n  a:\n    role:\n", "segue.yaml:3: agents.a.role:", "no value"),
        ("roles:\n  poet:\n    prompt: Rhyme.\n", "segue.yaml:2: roles.poet.description:", "required"),
        ("limits:\n\tnesting: 5\n", "segue.yaml:2:", "Indent with spaces"),
        (f"```yaml\n{CLEAN}```\n", "segue.yaml:1:", "Markdown"),
        (CLEAN.replace("api: ", "api:\xa0"), "segue.yaml:3:", "no-break space"),
        ('// mine\n{\n  "agents": {}\n}', "segue.yaml:1:", "A comment starts with #"),
        (CLEAN.encode("cp1252", "replace"), "segue.yaml:8:", "Save it as UTF-8"),
        (CLEAN.encode("utf-16"), "segue.yaml:1:", "Save it as UTF-8"),
        (CLEAN.replace("😀", "\x1b"), "segue.yaml:8:", "U+001B"),
        (CLEAN + "---\n" + CLEAN, "segue.yaml:10:", "single document"),
        ("- a\n- b\n", "segue.yaml:1:", "Expected `key: value` lines"),
        ("home: !!python/name:os.getcwd ''\n", "segue.yaml:1: home:", "Tags are not supported"),
        ('home: "\\ud800"\n', "segue.yaml:1: home:", "malformed"),
        ('\nhome: "\\UFFFFFFFF"\n', "segue.yaml:", "out of range"),
    ],
)
def test_a_fault_is_named_with_its_place(refusal, content, start, cause):
    first = refusal(content).splitlines()[0]
    assert first.startswith(start)
    assert cause in first


def test_all_faults_are_listed_at_once(refusal):
    assert len(refusal("limits: {nesting: 0, tool_round: 1}\nruns: 5\n").splitlines()) == 3


@pytest.mark.parametrize(
    "entry",
    [
        "api_kye: SECRET",
        "api_key: [SECRET]",
        "api_key:SECRET",
        "api_key SECRET",
        "SECRET",
        "api_key: *SECRET",
        "api_key: !SECRET",
        "api_key: !!int SECRET",
        'api_key: "SECRET',
        "api_key: SECRET, api_key: SECRET",
        "base_url: SECRET",
        "api: '${MARKED}'",
        "retries: '${MARKED}'",
    ],
)
def test_an_error_never_quotes_a_secret(refusal, monkeypatch, entry):
    monkeypatch.setenv("MARKED", SECRET)
    assert "0123456789" not in refusal("providers:\n  openai: {" + entry.replace("SECRET", SECRET) + "}\n")


def test_variables_are_filled_in_as_text_and_never_as_yaml(load, monkeypatch):
    monkeypatch.setenv("KEY", "a: [b] #${PORT}\n")
    monkeypatch.setenv("PORT", "9000")
    config = load(
        "providers:\n  openai:\n    api_key: ${KEY}\n    model: ${NO_SUCH:-fallback}\n"
        "server:\n  port: ${PORT}\nagents:\n  a:\n    role: Costs $5, $$ or $${HOME}. # ${IN_A_COMMENT}\n"
    )
    assert config.providers["openai"].api_key == "a: [b] #${PORT}"
    assert config.providers["openai"].model == "fallback"
    assert config.server.port == 9000
    assert config.agents["a"].role == "Costs $5, $$ or ${HOME}."


def test_text_that_looks_like_another_type_is_kept_as_written(load):
    config = load(
        "providers:\n  openai: {model: 4.10, api_key: 0012}\nruns: {budget: {max_dollars: 0.1}}\n"
        "agents:\n  no: {role: true, persona: {born: 2001-02-03, country: NO, card: 123456789012345678901}}\n"
    )
    assert (config.providers["openai"].model, config.providers["openai"].api_key) == ("4.10", "0012")
    assert config.runs.budget.max_dollars == Decimal("0.1")
    assert config.agents["no"].role == "true"
    assert config.agents["no"].persona == {
        "born": "2001-02-03",
        "country": "NO",
        "card": "123456789012345678901",
    }


def test_anchors_and_merges_work(load):
    agents = load("agents:\n  a: &base {role: First., tools: [x]}\n  b: {<<: *base, role: Second.}\n").agents
    assert (agents["b"].role, agents["b"].tools) == ("Second.", ["x"])


def test_paths_are_taken_from_the_files_folder(load, tmp_path):
    config = load("home: data\ntools: {python: [tools.py, /srv/more.py, ~nobody-here]}\n")
    assert config.home == tmp_path / "data"
    assert list(map(str, config.tools.python)) == [
        f"{tmp_path}/tools.py",
        "/srv/more.py",
        f"{tmp_path}/~nobody-here",
    ]


def test_left_out_sections_and_a_missing_default_file_give_the_defaults(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config() == Config()
    assert load("# nothing yet\n") == Config()
    with pytest.raises(ConfigError, match=r"Cannot read other\.yaml: No such file"):
        load_config("other.yaml")


def test_a_file_with_the_other_ending_is_not_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "segue.yml").write_text(CLEAN)
    with pytest.raises(ConfigError, match=r"Rename segue\.yml"):
        load_config()


def test_a_dict_is_checked_as_a_file_is():
    with pytest.raises(ConfigError, match=r"config: agents\.a\.tool: Unknown key\. Did you mean `tools`"):
        load_config({"agents": {"a": {"tool": []}}})


def nested(levels):
    return "agents: {a: {persona: " + "[" * levels + "]" * levels + "}}"


def doubling(first):
    levels = "".join(f"k{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    return f"k0: &a0 {first}\n{levels}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nested(101), "deeper than 100"),
        (nested(200_000), "deeper than 100"),
        ("a: &self [*self]", "deeper than 100"),
        (doubling("x"), "aliases"),
        (doubling("x" * 100_000), "aliases"),
        (f"a: &key {'x' * 100_000}\nb: [{'{*key : 1}, ' * 1000}]", "aliases"),
        ("#" * (5 << 20), "larger than the limit of 4 MiB"),
    ],
    ids=["deep", "very deep", "cycle", "many aliases", "long aliases", "aliases as keys", "large"],
)
def test_input_past_a_limit_is_refused(refusal, content, cause):
    assert cause in refusal(content)


def test_a_key_may_spell_an_emoji_as_json_does(load):
    assert load(json.dumps({"agents": {"a": {"persona": {"😀": 1}}}})).agents["a"].persona == {"😀": 1}


def test_nesting_up_to_the_limit_is_allowed(load):
    assert load(nested(97)).agents["a"].persona


PIECES = [
    *"[]{},\"'\n\t#|>?-\\",
    ": ",
    "  ",
    "&a ",
    "*a",
    "<<",
    "!!",
    "!!int ",
    "!!bool ",
    "%YAML 1.",
    "0x",
    "9",
    "_",
]
PIECES += ["agents", "tools", "python", "role", "null", "${", "~", ".nan", "=", "---", "\\u", "home", "\\0"]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_config_or_a_config_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_text(text)
    try:
        assert isinstance(load_config(path), Config)
    except ConfigError as error:
        assert str(error).startswith(str(path))
