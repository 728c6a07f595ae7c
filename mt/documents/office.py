"""What Word's and Excel's files share: each is a zip of XML parts, of which we change a few and copy the rest."""

import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree

from mt.errors import UserError

Element = Any  # lxml's
XML_BYTES = 50 * 10**6  # unpacked
KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


def open_package(path: Path) -> zipfile.ZipFile:
    try:
        with zipfile.ZipFile(path) as package:
            if sum(item.file_size for item in package.infolist() if item.filename.endswith(".xml")) > XML_BYTES:
                raise UserError(f"{path.name} unpacks to over {XML_BYTES // 10**6} MB of XML: split it into parts.")
            if "[Content_Types].xml" not in package.namelist() or package.testzip():
                raise damaged(path)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last is for a password
        raise damaged(path) from error
    return zipfile.ZipFile(path)


def damaged(path: Path) -> UserError:
    return UserError(f"{path.name} is damaged, has a password or is no {path.suffix} file: open it and save it again.")


def read_part(package: zipfile.ZipFile, name: str) -> Element:
    try:
        return etree.fromstring(package.read(name), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise damaged(Path(str(package.filename))) from error


def write_package(package: zipfile.ZipFile, changed: Mapping[str, Element], output: BinaryIO) -> None:
    if not changed:
        output.write(Path(str(package.filename)).read_bytes())
        return
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in package.namelist():
            with copy.open(name, "w") as target:
                if name in changed:
                    etree.ElementTree(changed[name]).write(target, encoding="UTF-8", standalone=True)
                else:
                    with package.open(name) as source:
                        shutil.copyfileobj(source, target)
