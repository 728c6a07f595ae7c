"""The Evaluate tab's state: the form, the uploads, and the evaluation that was started."""

from dataclasses import astuple, dataclass, field, replace
from typing import Any

from mt.demo import limits, render, work
from mt.demo.jobs import Job
from mt.demo.previews import ColumnChoice, UploadPreview, preview_upload
from mt.demo.state import DirectionTab, Services, View, menu
from mt.demo.testsets import offered_test_sets
from mt.demo.uploads import Upload
from mt.errors import UserError
from mt.limits import SWEEP

TER = "TER (slow)"
SWEEP_CHOICE = f"Beam-size sweep ({', '.join(map(str, SWEEP))})"
UPLOADED = "(upload)"  # the value of the upload's entry in the Test set menu
DETECT = ""


@dataclass
class Form:
    direction: str = ""
    beam: int | float | None = 4  # whatever its box holds while a number is typed
    extras: list[str] = field(default_factory=list)
    test_set: str = ""
    models: list[str] = field(default_factory=list)
    source_column: str = DETECT
    reference_column: str = DETECT
    has_header: bool = False
    encoding: str = DETECT


class EvaluateTab(DirectionTab):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.form = Form()
        self.test_upload = Upload(self.registry.public)
        self.output_upload = Upload(self.registry.public)

    def choose_test_files(self, files: list[dict[str, Any]] | None) -> None:
        if self.test_upload.take(files):
            self.form = replace(self.form, source_column=DETECT, reference_column=DETECT, has_header=False)
            self.errors.pop("job", None)
            if self.test_upload.files:
                self.form.test_set = UPLOADED

    def choose_output_files(self, files: list[dict[str, Any]] | None) -> None:
        self.output_upload.take(files)

    def evaluate(self) -> None:
        self.notice = ""
        self.start_job(self._settings(), self._start)

    def _settings(self) -> object:
        return astuple(self.form), self.test_upload.files, self.output_upload.files

    def _column_choice(self) -> ColumnChoice:
        form = self.form
        return ColumnChoice(form.source_column, form.reference_column, form.has_header, form.encoding or None)

    def _start(self) -> Job:
        form, is_uploaded = self.form, self.form.test_set == UPLOADED
        sets = offered_test_sets(self.registry, self.direction)
        is_typed = form.test_set and not is_uploaded and not self.registry.public
        if not (self.test_upload.files if is_uploaded else form.test_set in sets or is_typed):
            raise UserError("Choose a test set from the list, or upload one.")
        return self.services.jobs.start(
            work.evaluate,
            {"test_files": self.test_upload.files if is_uploaded else [], "output_files": self.output_upload.files},
            data=sets.get(form.test_set, form.test_set),
            direction=self.direction,
            columns=self._column_choice(),
            models={name: self.registry.model(self.direction, name) for name in form.models},
            ter=TER in form.extras,
            beam_size=limits.check_beam_size(form.beam),
            sweep=SWEEP if SWEEP_CHOICE in form.extras else (),
            device=self.registry.device,
            count_seen=not self.registry.public,  # or a visitor could ask whether a sentence was in the owner's data
        )

    def draw(self) -> View:
        is_new = self.settle_direction()
        for upload in (self.test_upload, self.output_upload):
            upload.check_expiry()
        menus = {"models": self._models_menu(is_new), "test_set": self._test_set_menu(is_new)}
        return {
            "direction": self.direction_menu(),
            **menus,
            "test_files": self.test_upload.properties(),
            "output_files": self.output_upload.properties(),
            **self._preview(),
            **self._results(),
        }

    def _models_menu(self, is_new_direction: bool) -> dict[str, Any]:
        labels, form = self.registry.labels(self.direction), self.form
        gone = self.gone("models", form.models, labels)
        form.models = [name for name in form.models if name in labels]
        if is_new_direction or (gone and not form.models):
            form.models = [next(iter(labels))]
        if gone and not is_new_direction:
            self.notice = f"{gone[0]} is no longer available. The models are now: {', '.join(form.models)}."
        return menu(labels)

    def _test_set_menu(self, is_new_direction: bool) -> dict[str, Any]:
        """An upload is one more entry, so that the menu always says what will be scored."""
        labels = {name: name for name in offered_test_sets(self.registry, self.direction)}
        if self.test_upload.files:
            labels = {UPLOADED: "Uploaded: " + " + ".join(file.name for file in self.test_upload.files)} | labels
        chosen = self.form.test_set
        gone = self.gone("test sets", [chosen], labels)
        if gone or not chosen or (chosen == UPLOADED and chosen not in labels):
            self.form.test_set = next(iter(labels), "")
        elif is_new_direction and chosen in labels and chosen != UPLOADED:
            self.form.test_set = next(iter(labels))
        if gone and not is_new_direction and chosen != UPLOADED and not self.notice:
            self.notice = f"{chosen} is no longer available, so another test set is chosen."
        return menu(labels)

    def _preview(self) -> View:
        """The first rows of the uploaded test set, and the menus that say how to read it."""
        html = render.error(self.test_upload.problem) + render.error(self.output_upload.problem)
        is_uploaded = self.form.test_set == UPLOADED
        found: UploadPreview | None = None
        if is_uploaded:
            try:
                files = tuple(self.test_upload.files)
                found = self.tasks.result(preview_upload, files, self.direction, self._column_choice())
                html += found.html if found else render.note("Reading…")
            except UserError as error:
                html += self.message(error)
        view: View = {"preview": {"value": html}, "encoding": {"visible": is_uploaded}}
        if is_uploaded and self.tasks.is_waiting:  # the menus stay as they are meanwhile
            return view
        labels = found.column_labels if found else {}
        for name in ("source_column", "reference_column"):
            view[name] = menu({DETECT: "Detect"} | labels) | {"visible": bool(labels)}
            if is_uploaded and getattr(self.form, name) not in labels:
                setattr(self.form, name, DETECT)
        return view | {"has_header": {"visible": bool(found and found.may_have_header)}}

    def _results(self) -> View:
        progress, result = self.job_report()
        if not result:
            return {"status": {"value": progress}, "summary": {"value": ""}, "sentences": {"visible": False}}
        if self.job_settings != self._settings():
            progress += render.note("These scores are for the earlier settings: press Evaluate again.", "hint")
        return {"status": {"value": progress}, "summary": {"value": result.summary}, "sentences": result.table}
