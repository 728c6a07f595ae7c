"""The Translate tab's state: the form, the text that was asked for, and the file that is being translated."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from mt.demo import limits, render, work
from mt.demo.hints import language_hint, looks_like_target
from mt.demo.jobs import Job
from mt.demo.state import DirectionTab, Services, View, label, menu
from mt.demo.testsets import examples, random_pair
from mt.demo.translations import Analysis, AttentionChoice, Request, Translation, analyse, details, translate
from mt.demo.uploads import Upload
from mt.documents import TABLE_EXTENSIONS
from mt.errors import UserError
from mt.languages import Direction
from mt.text.glossary import parse_glossary

EXAMPLES_SHOWN = 6
NO_MODEL = ""  # the second menu's "None"


@dataclass
class Form:
    direction: str = ""
    model: str = ""
    second: str = NO_MODEL
    beam: int | float | None = 4  # whatever its box holds while a number is typed
    source: str = ""
    reference: str = ""
    glossary: str = ""
    kind: str = "cross"
    layer: int = 0  # counted from 1; 0 is the last
    head: int = 0  # counted from 1; 0 is the mean of all
    column: str = ""
    encoding: str = ""


class Texts(NamedTuple):
    direction: Direction
    source: str
    reference: str


class Swap(NamedTuple):
    before: Texts
    after: Texts
    request: Request | None  # from before


class TranslateTab(DirectionTab):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self.form = Form()
        self.is_open = True
        self.is_unfolded = False  # whether the details are on show
        self.upload = Upload(self.registry.public)
        self.request: Request | None = None
        self._presses = 0
        self._picked: dict[str, str] = {}  # the visitor's last own choice in each model menu
        self._last_swap: Swap | None = None
        self._swap_is_waiting = False  # for the translation

    def read(self, values: Any) -> None:
        before = self.form
        super().read(values)
        if before.direction in ("", self.form.direction):  # otherwise the models are still the old direction's
            for name in ("model", "second"):
                if getattr(self.form, name) != getattr(before, name):
                    self._picked[name] = getattr(self.form, name)

    def translate(self) -> None:
        self._presses += 1
        self.request = Request(self.direction, self.form.source, self.form.glossary, self._presses)
        self._last_swap, self._swap_is_waiting, self.notice = None, False, ""
        self.errors.pop("results", None)

    def example(self, index: int) -> None:
        self.form.source, self.form.reference = examples(self.direction)[index]
        self.translate()

    def random_sentence(self) -> None:
        with self.errors_in("results"):
            self.form.source, self.form.reference = random_pair(self.registry, self.direction, self.form.model)
            self.translate()

    def swap(self) -> None:
        """Turn the direction round. The translation becomes the source, and the source the reference."""
        with self.errors_in("results"):
            if self.direction.reverse not in self.registry.offers():
                raise UserError(f"No model here translates {label(self.direction.reverse)}.")
            if self._last_swap and self._last_swap.after == self._texts():
                self.direction, self.form.source, self.form.reference = self._last_swap.before
                self.request, self._last_swap = self._last_swap.request, None
            elif not self.form.source.strip() or looks_like_target(self.form.source, self.direction):
                self._turn(self.form.source, self.form.reference)
            elif self._swap_is_waiting:
                self._swap_is_waiting = False
            else:
                if not self._is_current():
                    self.translate()
                self._swap_is_waiting = True

    def _turn(self, source: str, reference: str) -> None:
        after = Texts(self.direction.reverse, source, reference)
        self._last_swap = Swap(self._texts(), after, self.request)
        self.direction, self.form.source, self.form.reference = after
        self.request, self._swap_is_waiting = None, False

    def _texts(self) -> Texts:
        return Texts(self.direction, self.form.source, self.form.reference)

    def _is_current(self) -> bool:
        """Whether the last request is for what the form now holds."""
        request, form = self.request, self.form
        if not request:
            return False
        return (request.direction, request.source, request.glossary) == (self.direction, form.source, form.glossary)

    def unfold(self) -> None:
        self.is_unfolded = True

    def fold(self) -> None:
        self.is_unfolded = False

    def choose_file(self, file: dict[str, Any] | None) -> None:
        if self.upload.take([file] if file else []):
            self.drop_job()
            self.errors.pop("job", None)

    def translate_file(self) -> None:
        form = self.form
        settings = (self.direction, form.model, form.beam, form.glossary, form.column, form.encoding)
        self.start_job(settings, self._start_file)

    def _start_file(self) -> Job:
        if not self.upload.files:
            raise UserError("Upload a file first.")
        return self.services.jobs.start(
            work.translate_file,
            {"files": self.upload.files},
            direction=self.direction,
            name=self.form.model,
            model=self.registry.model(self.direction, self.form.model),
            beam_size=limits.check_beam_size(self.form.beam),
            glossary=parse_glossary(limits.check_text("glossary", self.form.glossary)),
            column=(self.form.column.strip() or None) if self._is_table() else None,
            encoding=self.form.encoding or None,
            device=self.registry.device,
        )

    def _is_table(self) -> bool:
        return any(file.suffix.lower() in TABLE_EXTENSIONS for file in self.upload.files)

    def draw(self) -> View:
        self._settle_models()
        if self._swap_is_waiting:
            self._finish_swap()
        labels = self.registry.labels(self.direction)
        samples = [[source] for source, _ in examples(self.direction)[:EXAMPLES_SHOWN]]
        self.upload.check_expiry()
        progress, link = self.job_report()
        return self._results() | {
            "direction": self.direction_menu(),
            "model": menu(labels),
            "second": menu({NO_MODEL: "None"} | labels),
            "examples": {"samples": samples, "visible": bool(samples)},
            "file": self.upload.properties(),
            "column": {"visible": self._is_table()},
            "file_result": {"value": render.error(self.upload.problem) + progress + (link or "")},
        }

    def _settle_models(self) -> None:
        """A new direction gets the models that the visitor picked, where it has them."""
        is_new = self.settle_direction()
        labels = self.registry.labels(self.direction)
        gone = self.gone("models", [self.form.model, self.form.second], labels)
        for name, fallback in (("model", next(iter(labels))), ("second", NO_MODEL)):
            chosen = self._picked.get(name) if is_new else getattr(self.form, name)
            setattr(self.form, name, chosen if chosen in labels else fallback)
        if is_new:
            self.errors.pop("results", None)
        elif gone:
            self.notice = f"{gone[0]} is no longer available. The model is now {self.form.model}."

    def _translation(self, model: str) -> Translation | None:
        return self.tasks.result(translate, self.registry, self.request, model, self.form.beam)

    def _finish_swap(self) -> None:
        try:
            if not self._is_current():
                self._swap_is_waiting = False
            elif translation := self._translation(self.form.model):
                self._turn(translation.text, self.form.source)
                self._settle_models()
        except UserError:  # the results say why there is no translation
            self._swap_is_waiting = False

    def _results(self) -> View:
        """The translations, and the details of the first. An edit fades them, and a new direction removes them."""
        models = [name for name in dict.fromkeys([self.form.model, self.form.second]) if name != NO_MODEL]
        view: View = {"details": {"value": render.note("Translate some text to see these.")}}
        if not self.request or self.request.direction != self.direction or not self.request.source.strip():
            top = render.note("Type some text, or choose an example.") if self._is_current() else ""
            cards = [render.card(name, "") for name in models]
        else:
            top = render.note(language_hint(self.request.source, self.direction), "hint")
            if not self._is_current():
                top = render.note("The text has changed since this translation: press Translate.", "hint")
            cards = [self._card(name, view if name == self.form.model else None) for name in models]
        value = self.errors.get("results", "") + top + f'<div class="cards">{"".join(cards)}</div>'
        return view | {"results": {"value": value}}

    def _card(self, model: str, view: View | None) -> str:
        """Given a view, this also puts the model's details in it."""
        try:
            translation = self._translation(model)
            if not translation:
                return render.card(model, "", below=render.note("Translating…"))
            analysis = self.tasks.result(analyse, translation)
            if not self._is_current():
                return render.card(model, translation.text, self.direction.target, is_outdated=True)
            reference = limits.check_text("reference", self.form.reference)
            if view is not None and self.is_unfolded:
                view |= self._details(analysis)
        except UserError as error:
            return render.card(model, "", below=self.message(error))
        unsure = analysis.unsure if analysis else []
        below = render.comparison(translation.text, reference, self.direction.target) if reference.strip() else ""
        if unsure:
            below += render.note("The model was unsure of the words in orange.")
        below += render.note(translation.facts)
        return render.card(model, translation.text, self.direction.target, unsure, below)

    def _details(self, analysis: Analysis | None) -> View:
        if not analysis:
            return {"details": {"value": render.note("Working…")}}
        layers, heads = analysis.sizes.get(self.form.kind, (0, 0))
        layer_labels = {0: "Last"} | {number: str(number) for number in range(1, layers + 1)}
        head_labels = {0: "Mean"} | {number: str(number) for number in range(1, heads + 1)}
        self.form.layer = self.form.layer if self.form.layer in layer_labels else 0
        self.form.head = self.form.head if self.form.head in head_labels else 0
        html = self.tasks.result(details, analysis, AttentionChoice(self.form.kind, self.form.layer, self.form.head))
        return {
            "layer": menu(layer_labels),
            "head": menu(head_labels),
            "details": {"value": html or render.note("Working…")},
        }
