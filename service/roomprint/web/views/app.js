// The page's frame, the key form, and the choice of view.

import { submitApiKey } from "../navigation.js";
import { getRoomTitle } from "../rooms.js";
import { buildRoomLink } from "../router.js";
import { isKeyRemembered } from "../session.js";
import { state } from "../state.js";
import { keyed } from "../vendor/lit-html/directives/keyed.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderButton, renderError } from "./common.js";
import { describeConnection } from "./outbox.js";
import { renderReport, renderRoom } from "./room.js";
import { renderSeparation } from "./separation.js";
import { renderSurvey } from "./survey.js";

function renderKeyForm() {
  const { apiKey, keyError, session } = state;
  const isRejected = apiKey && session.access === "denied";
  const handleSubmit = (event) => {
    event.preventDefault();
    const { key, remember } = event.target.elements;
    submitApiKey(key.value, remember.checked);
  };
  return html`<form class="card narrow" @submit=${handleSubmit}>
    <h1 tabindex="-1">API key</h1>
    <p class="muted">
      ${apiKey && !isRejected
        ? "A key is in use. Another key may show other rooms."
        : "Enter the key that the service's operator gave you, or open the link that the service printed."}
    </p>
    ${renderError(keyError ?? (isRejected && "The service rejected this key. Check it, and enter it again."))}
    <label>Key <input name="key" type="password" autocomplete="off" required /></label>
    <label class="checkbox">
      <input name="remember" type="checkbox" ?checked=${isKeyRemembered()} /> Remember it on this device
    </label>
    <div class="actions">
      <button class="primary">Use this key</button>
      ${apiKey ? renderButton("Remove the key", () => submitApiKey("", false)) : nothing}
    </div>
  </form>`;
}

const VIEW_RENDERERS = {
  survey: renderSurvey,
  room: renderRoom,
  report: renderReport,
  separate: renderSeparation,
  key: renderKeyForm,
};

function renderBanners(view) {
  const { capture, route } = state;
  const connection = view !== "key" && describeConnection();
  const isCaptureHidden = capture && !(view === "room" && route.roomId === capture.room.id);
  return html`<div class="banners" role="status">
    ${connection ? html`<p class="message warning">${connection}</p>` : nothing}
    ${isCaptureHidden
      ? html`<p class="message warning">
          Recording in <a href=${buildRoomLink(capture.room.id)}>${getRoomTitle(capture.room)}</a>…
        </p>`
      : nothing}
  </div>`;
}

export function renderApp() {
  const { route, session, apiKey } = state;
  const view = session.access === "denied" ? "key" : route.view;
  const renderLink = (text, href, views) =>
    html`<a href=${href} aria-current=${views.includes(view) ? "page" : nothing}>${text}</a>`;
  // Keys give each session and room its own elements, so no typed text or playing audio carries over.
  const content = keyed(session, keyed(route.roomId, VIEW_RENDERERS[view]()));
  return html`<header>
      <a class="brand" href="#/"><img src="static/icon.svg" alt="" /><span>roomprint</span></a>
      <nav aria-label="Views">
        ${renderLink("Rooms", "#/", ["survey", "room", "report"])} ${renderLink("Separate", "#/separate", ["separate"])}
        ${apiKey || view === "key" ? renderLink("Key", "#/key", ["key"]) : nothing}
      </nav>
    </header>
    <main class=${state.isDragging ? "is-dragging" : ""}>
      ${renderBanners(view)} ${renderError(state.dropError)} ${content}
    </main>`;
}
