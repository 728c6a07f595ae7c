"""The files in one of the page's upload boxes."""

from pathlib import Path
from typing import Any

from mt.demo import limits
from mt.errors import UserError


class Upload:
    def __init__(self, public: bool) -> None:
        self.public = public
        self.files: list[Path] = []  # empty if what the box holds was refused
        self.problem = ""
        self._in_box: list[Path] = []

    def take(self, uploaded: list[dict[str, Any]] | None) -> bool:
        """Take the box's content as Gradio describes it, or refuse it. Returns whether anything changed."""
        files = [Path(file["path"]) for file in uploaded or []]
        if files == self._in_box:
            return False
        self._in_box, self.files, self.problem = files, [], ""
        try:
            if len({file.name for file in files}) < len(files) or len(files) > limits.SYSTEMS:
                raise UserError(f"Upload at most {limits.SYSTEMS} files in a box, with different names.")
            for file in files:
                limits.check_unpacked(file, self.public)
            self.files = files
        except UserError as error:
            self.problem = str(error)
        return True

    def check_expiry(self) -> None:
        if missing := [file for file in self.files if not file.is_file()]:
            self._in_box, self.files, self.problem = [], [], expired(missing[0])

    def properties(self) -> dict[str, Any]:
        """The box is emptied when the server no longer has its files, and otherwise left as the browser has it."""
        return {} if self._in_box else {"value": None}


def expired(file: Path) -> str:
    return f"{file.name} has expired: upload it again."
