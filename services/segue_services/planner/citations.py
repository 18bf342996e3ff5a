"""Lets an answer cite only what a tool returned."""

import re
from collections.abc import Iterable, Sequence

from segue import pb

_LISTED = 10
_URL = r"https?://(?:[\w!#$%&'*+,./:;=?@~-]++|\([^\s()]*\))+"
# Code comes first, so that an address inside it is left alone.
_LINKS = re.compile(
    rf"```[\s\S]*?(?:```|\Z)|`[^`\n]*`|!?\[(?P<label>[^\[\]\n]*)\]\((?P<target>{_URL})\)|(?P<bare>{_URL})"
)
_ASCII_URL = re.compile(_URL, re.ASCII)
_TRAILING = ".,;:!?*_'"


def returned_sources(agents: Iterable[pb.AgentRun]) -> list[pb.Source]:
    found = (source for agent in agents for use in agent.tool_uses for source in use.result.sources)
    return list({source.url or (source.title, source.page): source for source in found}.values())


def describe(sources: Sequence[pb.Source]) -> str:
    return "\n".join(
        f"- [{re.sub(r'[][]', '', ' '.join(s.title.split())) or s.url}]({s.url})"
        if s.url
        else f"- {s.title}, p. {s.page}"
        for s in sources
    )


def tool_texts(agents: Iterable[pb.AgentRun]) -> list[str]:
    results = (use.result for agent in agents for use in agent.tool_uses if use.result.success)
    return [text for result in results for text in (result.message, result.data_json)]


def without_invented_links(answer: str, sources: Sequence[pb.Source], texts: Iterable[str]) -> str:
    """The answer without the links that are no source and stand in none of the texts."""
    known = {_plain(source.url) for source in sources}.union(*map(_addresses, texts))

    def vet(match: re.Match[str]) -> str:
        url = match["target"] or match["bare"]
        if not url or known & _addresses(url):
            return match[0]
        if match["target"]:
            return "[link removed]" if re.search(_URL, match["label"]) else match["label"]
        address = _ASCII_URL.match(url)
        return "[link removed]" + url[len(address[0].rstrip(_TRAILING)) :] if address else url

    return _LINKS.sub(vet, answer)


def cited(answer: str, sources: Sequence[pb.Source]) -> list[pb.Source]:
    linked = _addresses(answer)
    return [
        source
        for source in sources
        if (
            _plain(source.url) in linked
            if source.url
            else re.search(
                rf"{re.escape(source.title)}\W{{1,6}}(?:pp?|pages?)\W{{0,3}}{source.page}\b", answer
            )
        )
    ]


def with_sources(answer: str, sources: Sequence[pb.Source]) -> str:
    """Adds a list of what was consulted to an answer that cites nothing."""
    if not sources or cited(answer, sources):
        return answer
    return f"{answer}\n\nSources consulted:\n{describe(sources[:_LISTED])}"


def _addresses(text: str) -> set[str]:
    """Both readings of each address, since other scripts can be part of one or follow it with no space."""
    return {_plain(url) for url in (*re.findall(_URL, text), *_ASCII_URL.findall(text))}


def _plain(url: str) -> str:
    return url.partition("#")[0].rstrip(_TRAILING + "/")
