// What the page needs in the browser beyond Gradio. This runs before Gradio's own script.

// Every event passes through here, for four reasons:
// - Gradio reloads the page, and so loses everything typed, when an event gets no answer. So it is sent again.
// - Events go one at a time, so that their answers are drawn in order.
// - Each says which answers had been drawn when its form was read: see `Visitor` in visitors.py.
// - Each says which tab is on show, since Gradio may send the events of two clicks on tabs in the wrong order.
const plainFetch = window.fetch.bind(window);
const newest = new Map(); // the number of the last event for each of the server's handlers
let count = 0;
let drawn = 0;
let lastEvent = Promise.resolve();

window.fetch = (address, options) => {
  if (!String(address).includes("/gradio_api/run/")) return plainFetch(address, options).then(noticeSignOut);
  const number = ++count;
  const handler = JSON.parse(options.body).fn_index;
  const headers = new Headers(options.headers);
  headers.set("X-Event", number);
  headers.set("X-Drawn", drawn);
  newest.set(handler, number);
  lastEvent = lastEvent.then(async () => {
    if (isChange(handler) && newest.get(handler) > number) return Response.json({ data: [] }); // it is out of date
    headers.set("X-Tab", [...document.querySelectorAll("[role=tabpanel]")].find((tab) => tab.offsetParent)?.id ?? "");
    const response = await untilAnswered(address, { ...options, headers });
    setTimeout(() => (drawn = number), 50);
    return response;
  });
  return lastEvent;
};

function noticeSignOut(response) {
  if (response.status === 401 && response.url.includes("/upload")) showBanner("signed-out");
  return response;
}

function isChange(handler) {
  return window.gradio_config?.dependencies.find(({ id }) => id === handler)?.targets[0][1] === "change";
}

async function untilAnswered(address, options) {
  for (;;) {
    try {
      const response = await plainFetch(address, options);
      // This fails if the answer is cut off, or comes from a proxy in between. A 500 is the server's own answer.
      if (response.status !== 500) await response.clone().json();
      showBanner(response.status === 401 ? "signed-out" : null);
      if (response.status !== 401) return response;
    } catch {
      showBanner("offline");
    }
    options.headers.set("X-Resent", "1");
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function showBanner(name) {
  for (const banner of document.querySelectorAll(".banner")) banner.hidden = banner.id !== name;
}

// Gradio's menu answers a key only after the focus has moved on, so Tab would open the menu that it has just left.
document.addEventListener(
  "keydown",
  (event) => {
    if (event.key === "Tab" && event.target.matches("[role=combobox]")) event.stopPropagation();
  },
  { capture: true },
);

document.addEventListener("click", (event) => {
  const translation = event.target.closest(".copy")?.closest(".card").querySelector(".translation");
  if (!translation) return;
  getSelection().selectAllChildren(translation); // ready for Ctrl-C, where the browser keeps its clipboard closed
  navigator.clipboard?.writeText(translation.textContent);
});
