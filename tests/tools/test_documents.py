"""The user's files: converting, storing, searching and reading them."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segue import errors, pb
from segue_services.core.caller import Caller, acting_as
from segue_services.toolhost.documents.pages import PAGE_LENGTH, split_pages
from tests.tools.files import docx, item, paragraph, pdf, table
from tests.tools.support import call

CHAT = pb.ToolContext(conversation_id="chat")
ODD_TEXT = "\x00\x1b[2J 太陽エネルギーの貯蔵 👩‍👩‍👧\r\n"


async def add(server, files):
    request = pb.AddDocumentsRequest(
        conversation_id="chat", files=[pb.File(name=name, data=data) for name, data in files.items()]
    )
    with acting_as(Caller()):
        response = await server.node.parts["toolhost"].add_documents(request)
    return {document.name: document.pages for document in response.documents}


async def test_each_format_is_searched_and_read_with_file_and_page(host, store_config):
    server = await host(store_config)
    rows = "".join(f"site{n},{n}\n" for n in range(400))
    files = {
        "papers/Report.PDF": pdf("Storage in general", "The flywheel stores motion", "Storage again"),
        "memo.docx": docx(paragraph("Größe matters"), table(["Kind", "Cost"], ["Gravity", "90"])),
        "sites.csv": f"name,megawatts\n{rows}".encode("utf-8-sig"),
        "odd.txt": ODD_TEXT.encode(),
        "empty.py": b"",
    }
    assert await add(server, files) == dict(zip(files, [3, 1, 2, 1, 1], strict=True))
    for query, title, page, passage in [
        ("storage flywheels?", "papers/Report.PDF", 2, "The flywheel stores motion"),
        ("GRAVITY", "memo.docx", 1, "Größe matters\nKind | Cost\nGravity | 90"),
        ("site399", "sites.csv", 2, "site399,399"),
        ("エネルギー貯蔵", "odd.txt", 1, ODD_TEXT),
    ]:
        result = await call(server, "search_documents", CHAT, query=query, limit=1)
        assert list(result.sources) == [pb.Source(title=title, page=page)]
        assert passage in result.message

    result = await call(server, "read_document", CHAT, name="sites.csv", page=2)
    assert result.message.startswith("sites.csv\n\n[page 2 of 2]\nname,megawatts\nsite")
    assert list(result.sources) == [pb.Source(title="sites.csv", page=2)]
    assert "last is page 2" in (await call(server, "read_document", CHAT, name="sites.csv", page=3)).message
    assert "memo.docx (1 pages)" in (await call(server, "read_document", CHAT, name="\x00")).message
    assert "Nothing matches" in (await call(server, "search_documents", CHAT, query="?")).message


async def test_a_pdf_keeps_its_broken_words_and_filled_fields(host):
    server = await host()
    await add(server, {"a.pdf": pdf("The fly-) Tj 0 -14 Td (wheel of", "Other", filled="Ann Berg")})
    found = await call(server, "search_documents", CHAT, query="flywheel")
    assert found.message.split("\n")[:3] == ["[a.pdf, page 1]", "The fly-", "wheel of"]
    assert "Ann Berg" in found.message


async def test_a_docx_keeps_apart_what_word_shows_apart(host):
    def styled(style, text):
        return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"

    server, raised = await host(), '<w:vertAlign w:val="superscript"/>'
    power = f"<w:p>{styled('<w:strike/>', '5')}{styled('', '10')}{styled(raised, '6')}</w:p>"
    power += f"<w:p>{styled('', 'May 21')}{styled(raised, 'st')}</w:p>"
    merged = table(["Total", "9"]).replace("<w:tc>", '<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>', 1)
    files = {"a.docx": docx(power, item("Pay 10", 0), item("5 days", 1), merged)}
    assert await add(server, files | {"b.docx": docx(paragraph("x" * 3500 * PAGE_LENGTH))}) == {
        "a.docx": 1,
        "b.docx": 3501,
    }
    text = (await call(server, "read_document", CHAT, name="a.docx")).message
    assert text == "a.docx\n\n~~5~~10^6\nMay 21st\n\n- Pay 10\n  - 5 days\nTotal |  | 9\n"


async def test_a_long_file_is_read_in_portions_and_replaced_by_name(host):
    server = await host()
    assert await add(server, {"a.txt": b"word " * 6000}) == {"a.txt": 10}
    result = await call(server, "read_document", CHAT, name="a.txt")
    assert result.message.endswith("call again with page=5.]")
    assert await add(server, {"a.txt": b"short"}) == await add(server, {}) == {"a.txt": 1}


async def test_nothing_crosses_users_tenants_or_conversations(host):
    server = await host()
    await add(server, {"a.txt": b"private"})
    strangers = server.acting(user="eve"), server.acting(key=await server.create_key("acme"))
    for who, context in [*((who, CHAT) for who in strangers), (server, pb.ToolContext(conversation_id="x"))]:
        assert "gave no files" in (await call(who, "search_documents", context, query="private")).message
        assert "gave no files" in (await call(who, "read_document", context, name="a.txt")).message


async def test_a_bad_file_is_named_and_nothing_is_stored(host):
    server = await host()
    for name, data, cause in [
        ("cut.pdf", pdf("Text")[:60], "cut.pdf cannot be read as PDF"),
        ("scan.pdf", pdf(""), "scan.pdf holds no text. A scan needs OCR"),
        ("fake.docx", b"plain", "fake.docx cannot be read as DOCX"),
        ("photo.png", b"\x89PNG", "photo.png is not a PDF, a DOCX or UTF-8 text"),
        ("", b"text", "needs a name"),
        ("a\x00.txt", b"text", "control characters"),
    ]:
        with pytest.raises(errors.InvalidRequestError, match=cause):
            await add(server, {"good.txt": b"fine", name: data})
    assert await add(server, {}) == {}


async def test_a_conversations_files_are_limited_together(host):
    server = await host(documents={"files": 2, "text_bytes": 100})
    await add(server, {"a": b"x" * 60})
    for files in ({"b": b"x" * 60}, {"b": b"", "c": b""}, {"b.docx": docx(paragraph("x" * 200))}):
        with pytest.raises(errors.LimitError, match=r"tools\.documents"):
            await add(server, files)
    assert await add(server, {}) == {"a": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="Memory is capped on Linux.")
async def test_a_bomb_ends_only_its_own_process(host):
    server = await host(documents={"convert_memory_bytes": 100 << 20})
    with pytest.raises(errors.LimitError, match=r"bomb\.docx unpacks"):
        await add(server, {"bomb.docx": docx(*["<w:p/>" * 100_000] * 50)})
    assert await add(server, {"a.docx": docx(paragraph("Fine"))}) == {"a.docx": 1}


async def test_a_slow_file_is_given_up(host):
    server = await host(documents={"convert_seconds": 0.3})
    with pytest.raises(errors.LimitError, match=r"took over 0\.3 s"):
        await add(server, {"slow.docx": docx(paragraph("x") * 200_000)})


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1), st.integers(0, 2000))
def test_pages_add_up_to_the_text(piece, times):
    pages = split_pages(piece * times)
    assert "".join(pages) == piece * times
    assert max(map(len, pages)) <= PAGE_LENGTH
