"""Word documents and Excel workbooks, through stand-ins for a translator."""

import re
import zipfile
from pathlib import Path

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font

from mt import UserError
from mt.documents import office, translate_file
from mt.languages import Direction


def upper(texts):
    return [text.upper() for text in texts]


def changed_parts(first, second):
    with zipfile.ZipFile(first) as before, zipfile.ZipFile(second) as after:
        assert before.namelist() == after.namelist()
        return {name for name in before.namelist() if before.read(name) != after.read(name)}


def save_paragraph(xml):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{xml}</w:p>"))
    document.save("a.docx")


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_word_keeps_its_styles_in_paragraphs_tables_headers_and_footers():
    document = docx.Document()
    document.add_heading("a house")
    paragraph = document.add_paragraph("the ")
    paragraph.add_run("red car").bold = True
    paragraph.add_run(" is fa")  # as Word splits words
    paragraph.add_run("st.\tthanks")
    document.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = "inner cell"
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "top", "bottom"
    document.save("a.docx")
    translate_file("a.docx", "same.docx", list)
    assert Path("same.docx").read_bytes() == Path("a.docx").read_bytes()

    words = {"the red car is fast.": "schnell ist das rote Auto.", "red car": "rotes Auto"}
    translate_file("a.docx", "b.docx", lambda texts: [words.get(text, text.upper()) for text in texts])
    output = docx.Document("b.docx")
    heading, paragraph = output.paragraphs
    assert (heading.text, heading.style.name) == ("A HOUSE", "Heading 1")
    assert paragraph.text == "schnell ist das rote Auto.\tTHANKS"
    assert [run.text for run in paragraph.runs if run.bold] == ["rote Auto"]
    assert output.tables[0].cell(0, 0).tables[0].cell(0, 0).text == "INNER CELL"
    assert [part.paragraphs[0].text for part in (output.sections[0].header, output.sections[0].footer)] == [
        "TOP",
        "BOTTOM",
    ]
    assert changed_parts("a.docx", "b.docx") == {"word/document.xml", "word/header1.xml", "word/footer1.xml"}


def test_word_keeps_links_fields_bookmarks_notes_and_text_boxes():
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    field = f"{begin}<w:r><w:instrText>REF a</w:instrText></w:r>{separate}{run('Smith')}{end}"
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('in a box')}</w:p></w:txbxContent></w:pict></w:r>"
    save_paragraph(
        f'{run("see ")}<w:bookmarkStart w:id="1" w:name="a"/><w:hyperlink w:anchor="a">{run("the link")}</w:hyperlink>'
        f'<w:proofErr w:type="spellStart"/>{run(" by ")}{field}<w:bookmarkEnd w:id="1"/>{run(" now.")}'
        f'<w:r><w:footnoteReference w:id="2"/></w:r>{run(" next")}{box}'
    )
    asked = []
    translate_file("a.docx", "b.docx", lambda texts: asked.extend(texts) or upper(texts))
    assert asked == ["see the link by <1/> now.", "the link", "next", "in a box"]
    paragraph = docx.Document("b.docx").paragraphs[0]
    assert paragraph.text == "SEE THE LINK BY Smith NOW. NEXT" and paragraph.hyperlinks[0].text == "THE LINK"
    kept = "bookmarkStart .*begin.*REF a.*separate.*Smith.*end.*bookmarkEnd .*footnoteReference .*IN A BOX"
    assert re.search(kept, paragraph._p.xml, re.DOTALL)


def test_office_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    save_paragraph(run("a"))
    monkeypatch.setattr(office, "XML_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to over"):
        translate_file("a.docx", "b.docx", upper)


def test_workbook_gets_a_column_of_text_and_keeps_the_rest():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for row in (["A title"], [], ["id", "Text"], [1, "the dog", "=A4+1"], [2, None], [3, "formula"]):
        sheet.append(row)
    sheet["B3"].font = sheet["D4"].font = sheet["F4"].font = Font(bold=True)
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 4, 1, 6))
    sheet.add_chart(chart)
    workbook.create_sheet("other").append(["no such column"])
    workbook.save("a.xlsx")

    words = {"the dog": "der Hund", "formula": "=1+1"}
    translate_file("a.xlsx", "b.xlsx", lambda texts: [*map(words.get, texts)], "text", direction=Direction("en", "de"))
    output = openpyxl.load_workbook("b.xlsx").active
    assert [cell.value for cell in output["D"]] == [None, None, "Text_de", "der Hund", None, "=1+1"]
    assert output["D6"].data_type == "s" and output["D3"].font.bold and output["C4"].value == "=A4+1"
    assert changed_parts("a.xlsx", "b.xlsx") == {"xl/worksheets/sheet1.xml"}
    with pytest.raises(UserError, match=r"no column 'words'.*\(id, Text\)"):
        translate_file("a.xlsx", "c.xlsx", upper, "words")
