"""The tabs as one Gradio app, with its client API and its sign-in."""

from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from mt.demo import api, layout, limits
from mt.demo.binding import Binding
from mt.demo.guard import Guard
from mt.demo.jobs import Jobs
from mt.demo.model_registry import ModelRegistry
from mt.demo.state import IDLE_POLL_SECONDS, Services, TabState
from mt.demo.tasks import Workers
from mt.devices import pick_device
from mt.errors import UserError

NAME = "transformer-mt"
HERE = Path(__file__).parent
FONTS = ["system-ui", "Segoe UI", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "sans-serif"]  # none is fetched
SIGN_OUT = '<a href="logout">Sign out</a>'
BANNERS = """
<p class="banner" id="offline" role="alert" hidden>
The server does not answer. Your text and results are kept, and the page goes on when it does.</p>
<p class="banner" id="signed-out" role="alert" hidden>
Your sign-in has ended. <a href="./" target="_blank">Sign in again</a> in a new tab, and this page goes on.</p>
"""


class Page(gr.Blocks):
    def validate_inputs(self, block_fn: Any, inputs: list[Any]) -> None:
        """Arguments that a plain call to the API leaves out become None, where Gradio would raise an error."""
        inputs += [None] * (len(block_fn.inputs) - len(inputs))


def build(registry: ModelRegistry, has_password: bool) -> gr.Blocks:
    threads = 1 if pick_device(registry.device).type == "mps" else 2  # MPS is not safe in two threads
    services = Services(registry, Workers(threads), Jobs(registry.public))
    layouts = {"Translate": layout.translate_tab, "Evaluate": layout.evaluate_tab}
    if not registry.public:
        layouts["Training"] = layout.training_tab

    expiry = (min(60, limits.UPLOAD_SECONDS), limits.UPLOAD_SECONDS)  # how often to look, and the age
    with Page(title=NAME, analytics_enabled=False, delete_cache=expiry) as page:
        gr.HTML(f'<div class="top"><h1>{NAME}</h1>{SIGN_OUT if has_password else ""}</div>{BANNERS}')
        timers = {title: gr.Timer(IDLE_POLL_SECONDS, active=False) for title in layouts}
        bindings: dict[gr.Tab, Binding] = {}
        for title, build_tab in layouts.items():
            with gr.Tab(title, elem_id=title.lower()) as tab:
                bindings[tab] = build_tab(services, timers[title])
                if title == "Translate":
                    bindings[tab].on([page.load])
                    _api_examples(registry, has_password)
        for tab, binding in bindings.items():
            binding.on([tab.select], TabState.open)
            binding.on([other.select for other in bindings if other is not tab])
            page.unload(binding.leave)
        _client_api(services)
    return page.queue(max_size=limits.QUEUE, api_open=False)


def _client_api(services: Services) -> None:
    registry = services.registry

    def translate(text: str, direction: str, beam_size: int = 4) -> str:
        """Translate text with the model that was the direction's default when the server started."""
        try:
            texts = [limits.check_text("text", text)]
            size = limits.check_beam_size(4 if beam_size is None else beam_size)
            translator = registry.api_default(registry.direction(direction)).translator
            return services.workers.submit(translator.translate, texts, size).result()[0]
        except UserError as error:  # Gradio renders the message as HTML, and shows nothing of any other error
            raise gr.Error(escape(registry.without_paths(str(error)), quote=False), print_exception=False) from None

    gr.api(translate, api_name="translate", concurrency_limit=services.workers.count)


def _api_examples(registry: ModelRegistry, has_password: bool) -> None:
    """In place of Gradio's own page about the API, whose examples leave out the password."""
    direction, address = registry.first_direction(), "${location.origin}"  # the browser fills that in
    python_login = ', auth=("USER", "PASSWORD")' if has_password else ""
    curl_login = " -u USER:PASSWORD" if has_password else ""
    example = (
        "from gradio_client import Client\n\n"
        f'client = Client("{address}"{python_login})\n'
        f'client.predict("YOUR TEXT", "{direction}", api_name="/translate")\n\n'
        f'curl {address}/translate{curl_login} -d q="YOUR TEXT"'
        f" -d source={direction.source} -d target={direction.target}"
    )
    with gr.Accordion("Use via API", open=False):
        gr.HTML(html_template=f'<pre class="wide" tabindex="0">{example}</pre>', elem_id="api-examples")


async def _sign_out(request: Request) -> Response:
    """Gradio's own route signs out everyone who has the same user name, which here is every visitor."""
    response = RedirectResponse("./", 303)
    for name, token in request.cookies.items():
        if name.startswith("access-token-") and request.app.tokens.pop(token, None):
            response.delete_cookie(name)
    return response


async def _no_robots(_: Request) -> Response:
    return PlainTextResponse("User-agent: *\nDisallow: /")


def launch(registry: ModelRegistry, uploads: Path, host: str, port: int, auth: tuple[str, str] | None) -> gr.Blocks:
    """Start serving the page, with the HTTP API beside it."""
    page = build(registry, has_password=bool(auth))
    routes = [*api.routes(registry, auth), Route("/logout", _sign_out), Route("/robots.txt", _no_robots)]
    page.launch(
        server_name=host,
        server_port=port,
        share=False,  # or Gradio would load the page's script from its own host: see `server.open_tunnel`
        auth=auth,
        auth_message=f"Sign in to <b>{NAME}</b>, with the user name and password that its owner gave you.",
        quiet=True,
        prevent_thread_lock=True,
        theme=gr.themes.Default(primary_hue="blue", font=FONTS, font_mono=["ui-monospace", "Consolas", "monospace"]),
        css_paths=HERE / "style.css",
        head=f"<script>{(HERE / 'page.js').read_text('utf-8')}</script>",
        footer_links=[],
        max_file_size=limits.UPLOAD_BYTES,
        app_kwargs={"routes": routes, "middleware": [Middleware(Guard, uploads=uploads)]},
        state_session_capacity=64,  # Gradio's copy of each visitor's components, on which nothing here depends
        show_error=False,
        enable_monitoring=False,
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
    )
    return page
