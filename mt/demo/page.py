"""The tabs as one Gradio app."""

from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware

from mt.demo import api, limits
from mt.demo.evaluate_tab import EvaluateTab
from mt.demo.guard import Guard
from mt.demo.jobs import Jobs
from mt.demo.model_registry import ModelRegistry
from mt.demo.training_tab import TrainingTab
from mt.demo.translate_tab import TranslateTab

REFRESH_SECONDS = 3
FONTS = ["system-ui", "Segoe UI", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "sans-serif"]  # none is fetched


def build(registry: ModelRegistry) -> gr.Blocks:
    jobs = Jobs(registry.public)

    def leave(request: gr.Request) -> None:
        jobs.cancel(request.session_hash)

    with gr.Blocks(title="transformer-mt", analytics_enabled=False, delete_cache=(60, limits.UPLOAD_SECONDS)) as page:
        gr.Markdown("# transformer-mt")
        timer = gr.Timer(REFRESH_SECONDS, active=not registry.public)
        with gr.Tab("Translate") as translate:
            TranslateTab(registry, jobs).build(page, timer)
        with gr.Tab("Evaluate") as evaluate:
            EvaluateTab(registry, jobs).build(evaluate)
        if not registry.public:
            with gr.Tab("Training") as training:
                TrainingTab(registry).build(training, [translate, evaluate])
        page.unload(leave)
    return page.queue(max_size=limits.QUEUE, api_open=False)


def launch(
    registry: ModelRegistry, uploads: Path, host: str, port: int, share: bool, auth: tuple[str, str] | None
) -> gr.Blocks:
    page = build(registry)
    page.launch(
        server_name=host,
        server_port=port,
        share=share,
        auth=auth,
        quiet=True,
        prevent_thread_lock=True,
        theme=gr.themes.Default(primary_hue="blue", font=FONTS, font_mono=["ui-monospace", "Consolas", "monospace"]),
        css_paths=Path(__file__).with_name("style.css"),
        footer_links=["api"],
        max_file_size=limits.UPLOAD_BYTES,
        app_kwargs={"middleware": [Middleware(Guard, uploads=uploads)], "routes": api.routes(registry, auth)},
        state_session_capacity=1000,
        show_error=False,
        enable_monitoring=False,
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
    )
    return page
