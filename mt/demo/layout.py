"""Each tab's Gradio components, and the action that each event runs. What they show comes from the tab's state."""

from types import SimpleNamespace
from typing import Any

import gradio as gr

from mt.demo import limits
from mt.demo.binding import Binding
from mt.demo.evaluate_tab import SWEEP_CHOICE, TER, EvaluateTab
from mt.demo.state import Services
from mt.demo.training_tab import AXES, TrainingTab
from mt.demo.translate_tab import TranslateTab
from mt.demo.translations import ATTENTION_KINDS

ENCODINGS = ["utf-8", "utf-16-le", "gb18030", "big5", "windows-1252", "windows-1250", "windows-1251", "shift_jis"]
DOCUMENTS = "Plain text, .srt, .vtt, .md, .html, .docx, .po, .json, .csv or .xlsx"


def translate_tab(services: Services, timer: gr.Timer) -> Binding:
    ui = SimpleNamespace(timer=timer, notice=gr.HTML())
    with gr.Row(equal_height=True):
        ui.direction = _menu("Direction", scale=3, min_width=230)
        swap = gr.Button("⇄ Swap", scale=0, min_width=110)
        ui.model = _menu("Model", scale=5, min_width=280)
        ui.second = _menu("Second model, to compare", scale=5, min_width=280)
    with gr.Row():
        with gr.Column(scale=2):
            ui.source = _text("Source", "Shift+Enter translates", lines=4, autofocus=True)
            ui.reference = _text("Reference (optional)", "A translation to score against", lines=2)
            with gr.Row():
                go = gr.Button("Translate", variant="primary", min_width=120)
                draw = gr.Button("Random test sentence", scale=2, min_width=240)
            ui.beam = _beam_slider()
        with gr.Column(scale=3):
            ui.results = gr.HTML()
    ui.examples = gr.Dataset(components=[ui.source], samples=[], label="Examples", type="index")
    with gr.Accordion("Alternatives, confidence and attention", open=False) as fold:
        with gr.Row():
            kinds = [(title, kind) for kind, title in ATTENTION_KINDS.items()]
            ui.kind = _menu("Attention", kinds, value="cross", scale=2, min_width=280)
            ui.layer = _menu("Layer", [("Last", 0)], value=0, min_width=120)
            ui.head = _menu("Head", [("Mean", 0)], value=0, min_width=120)
        ui.details = gr.HTML()
    with gr.Accordion("Glossary", open=False):
        ui.glossary = _text("Terms", "term = translation, one on each line", lines=3)
    with gr.Accordion("Translate a file", open=False):
        gr.HTML(f'<p class="note">{DOCUMENTS}. The structure of a document is kept.</p>')
        ui.file = gr.File(label="File", height=120)
        with gr.Row():
            ui.encoding = _encoding_menu()
            ui.column = gr.Textbox(label="Column", placeholder="The name or number of the column to translate")
        with gr.Row():
            start, cancel = gr.Button("Translate the file"), gr.Button("Cancel the file")
        ui.file_result = gr.HTML()

    tab = Binding("translate", TranslateTab, services, ui)
    tab.on([go.click, ui.source.submit, ui.reference.submit], TranslateTab.translate)
    tab.on([ui.examples.click], TranslateTab.example, ui.examples)
    tab.on([draw.click], TranslateTab.random_sentence)
    tab.on([swap.click], TranslateTab.swap)
    tab.on([fold.expand], TranslateTab.unfold)
    tab.on([fold.collapse], TranslateTab.fold)
    tab.on([ui.file.change], TranslateTab.choose_file, ui.file)
    tab.on([start.click], TranslateTab.translate_file)
    tab.on([cancel.click], TranslateTab.cancel)
    return tab


def evaluate_tab(services: Services, timer: gr.Timer) -> Binding:
    ui = SimpleNamespace(timer=timer, notice=gr.HTML())
    with gr.Row():
        ui.direction = _menu("Direction", min_width=220)
        ui.beam = _beam_slider()
        ui.extras = gr.CheckboxGroup([TER, SWEEP_CHOICE], value=[], label="Also")
    with gr.Row():
        with gr.Column():
            if services.registry.public:
                ui.test_set = _menu("Test set", info="Choose one, or upload your own")
            else:
                info = "Choose one, or type a catalog name or a path"
                ui.test_set = gr.Dropdown([], label="Test set", info=info, allow_custom_value=True)
            label = "Your test set: a table, or a file for each language"
            ui.test_files = gr.File(label=label, file_count="multiple", height=140)
        with gr.Column():
            info = "The first is the baseline of the paired test"
            ui.models = gr.Dropdown([], value=[], label="Models", info=info, multiselect=True)
            label = "Other systems' outputs, one line for each sentence"
            ui.output_files = gr.File(label=label, file_count="multiple", height=140)
    ui.preview = gr.HTML()
    with gr.Row():
        ui.source_column = _menu("Source column", visible=False)
        ui.reference_column = _menu("Reference column", visible=False)
        ui.encoding = _encoding_menu(visible=False)
        ui.has_header = gr.Checkbox(label="The first row is a header", visible=False)
    with gr.Row():
        start, cancel = gr.Button("Evaluate", variant="primary"), gr.Button("Cancel")
    ui.status, ui.summary = gr.HTML(), gr.HTML()
    ui.sentences = gr.Dataframe(interactive=False, wrap=True, visible=False)

    tab = Binding("evaluate", EvaluateTab, services, ui)
    tab.on([ui.test_files.change], EvaluateTab.choose_test_files, ui.test_files)
    tab.on([ui.output_files.change], EvaluateTab.choose_output_files, ui.output_files)
    tab.on([start.click], EvaluateTab.evaluate)
    tab.on([cancel.click], EvaluateTab.cancel)
    return tab


def training_tab(services: Services, timer: gr.Timer) -> Binding:
    ui = SimpleNamespace(timer=timer, notice=gr.HTML())
    with gr.Row():
        ui.runs = gr.Dropdown([], value=[], label="Runs", multiselect=True, scale=2)
        ui.axis = gr.Radio([(title, axis) for axis, title in AXES.items()], value="step", label="Against")
    ui.curves = gr.HTML()
    return Binding("training", TrainingTab, services, ui)


def _menu(label: str, choices: Any = (), **options: Any) -> gr.Dropdown:
    return gr.Dropdown(list(choices), label=label, filterable=False, **options)


def _encoding_menu(**options: Any) -> gr.Dropdown:
    return _menu("Encoding", [("Detect", ""), *ENCODINGS], value="", **options)


def _text(label: str, placeholder: str, **options: Any) -> gr.Textbox:
    # Far above the limit that is refused with a message: this only keeps the form within the size of a request.
    return gr.Textbox(label=label, placeholder=placeholder, max_length=10 * limits.TEXT_CHARACTERS, **options)


def _beam_slider() -> gr.Slider:
    return gr.Slider(1, limits.BEAM_SIZE, 4, step=1, label="Beam size")
