// Every room, worst first.

import { buildFileName, saveBlob } from "../downloads.js";
import { fetchBody } from "../http.js";
import { USE_NAMES } from "../room_form.js";
import { createRoom, getRoomTitle, listSurveyRows } from "../rooms.js";
import { buildRoomLink } from "../router.js";
import { setPreferences } from "../session.js";
import { VISIBLE_ROW_STEP, runTask, state, updateState } from "../state.js";
import { convertUnitsInText, formatCount, formatNumber } from "../units.js";
import { repeat } from "../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import {
  renderButton,
  renderCard,
  renderOptions,
  renderQuantity,
  renderSeconds,
  renderTaskError,
  renderVerdictBadge,
} from "./common.js";
import { renderOutboxCard } from "./outbox.js";

const CSV_TIMEOUT_MS = 120_000;

export const USE_OPTIONS = [["", "Not judged"], ...Object.entries(USE_NAMES)];

const normalizeForSearch = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function filterRows(rows, searchText) {
  const words = normalizeForSearch(searchText).split(/\s+/).filter(Boolean);
  if (!words.length) return rows;
  return rows.filter((row) => {
    const text = normalizeForSearch([getRoomTitle(row), USE_NAMES[row.use], row.verdict].join(" "));
    return words.every((word) => text.includes(word));
  });
}

const saveSurveyCsv = () =>
  runTask(state.session.surveyDownload, async (signal) => {
    const csv = await fetchBody("survey", { accept: "text/csv", signal, processingTimeoutMs: CSV_TIMEOUT_MS });
    saveBlob(csv, buildFileName(["roomprint survey"], "csv"));
  });

function renderNewRoomForm() {
  const handleSubmit = (event) => {
    event.preventDefault();
    const { name, use } = event.target.elements;
    const fields = { name: name.value.trim() || null, use: use.value || null };
    setPreferences({ use: use.value });
    event.target.reset(); // a second submit then fails validation, and creates no second room
    createRoom(fields);
  };
  return html`<form class="new-room" @submit=${handleSubmit}>
    <label>Name <input name="name" maxlength="200" autocomplete="off" placeholder="Room B 204" required /></label>
    <label>Use <select name="use">${renderOptions(USE_OPTIONS, state.preferences.use)}</select></label>
    <button class="primary">Add room</button>
  </form>`;
}

const renderRow = (row) =>
  html`<tr>
    <th scope="row">
      <a href=${buildRoomLink(row.id)}>${getRoomTitle(row)}</a>
      <span class="muted">${[USE_NAMES[row.use], formatCount(row.observations, "recording")].filter(Boolean).join(" · ")}</span>
    </th>
    <td class="verdict-cell">${renderVerdictBadge(row.verdict, row.observations ? "Not judged" : "Not recorded")}</td>
    <td data-label="RT60" class=${row.rt60_mid_s ? "" : "is-empty"}>${renderSeconds(row.rt60_mid_s)}</td>
    <td data-label="STI" class=${row.sti ? "" : "is-empty"}>${renderQuantity(row.sti, 2)}</td>
    <td data-label="Treatment" class="treatment-cell ${row.treatment ? "" : "is-empty"}">
      <span>${convertUnitsInText(row.treatment) ?? renderQuantity(null)}</span>
    </td>
  </tr>`;

function renderRows(rows) {
  const { session } = state;
  const matches = filterRows(rows, session.searchText);
  const handleSearch = ({ target }) => updateState(session, { searchText: target.value, visibleRowCount: VISIBLE_ROW_STEP });
  const showMoreRows = () => updateState(session, { visibleRowCount: session.visibleRowCount + VISIBLE_ROW_STEP });
  const hiddenRowCount = matches.length - session.visibleRowCount;
  return html`<div class="toolbar">
      <input type="search" aria-label="Search rooms" placeholder="Search" .value=${session.searchText} @input=${handleSearch} />
      ${renderButton(session.surveyDownload.isRunning ? "Saving…" : "Save CSV", saveSurveyCsv, { label: "Save CSV of all rooms" })}
    </div>
    ${renderTaskError(session.surveyDownload)}
    <p role="status" class="muted search-status">${session.searchText.trim() && `${formatCount(matches.length, "room")} found.`}</p>
    <table class="survey" ?hidden=${!matches.length}>
      <thead>
        <tr>${["Room", "Verdict", "RT60", "STI", "Treatment"].map((header) => html`<th scope="col">${header}</th>`)}</tr>
      </thead>
      <tbody>${repeat(matches.slice(0, session.visibleRowCount), ({ id }) => id, renderRow)}</tbody>
    </table>
    ${hiddenRowCount > 0 ? renderButton(`Show more (${formatNumber(hiddenRowCount)} left)`, showMoreRows) : nothing}
    <p class="footnote">
      RT60 is the reverberation time at 500 Hz to 1 kHz. STI rates intelligibility from 0 to 1, and 0.6 is good. Parentheses
      hold the 90% interval.
    </p>`;
}

function renderVerdictCounts(rows) {
  const counts = ["fail", "uncertain", "pass"].map((verdict) => [verdict, rows.filter((row) => row.verdict === verdict).length]);
  return counts.map(([verdict, count]) =>
    count ? html`<span class="badge ${verdict}">${formatNumber(count)} ${verdict}</span>` : nothing,
  );
}

export function renderSurvey() {
  const { survey } = state.session;
  const rows = listSurveyRows();
  const emptyText = survey.value
    ? "No rooms yet. Add one, then record a few seconds of speech in it."
    : survey.error
      ? "The list could not be loaded."
      : "Loading…";
  const list = html`${survey.error?.status ? renderTaskError(survey) : nothing}
  ${survey.error && rows.length ? html`<p class="muted">This list may be out of date.</p>` : nothing}
  ${rows.length ? renderRows(rows) : html`<p class="empty">${emptyText}</p>`}`;
  return html`<div class="page-heading">
      <h1 tabindex="-1">Rooms</h1>
      <div class="badges">${renderVerdictCounts(rows)}</div>
    </div>
    ${renderCard("new-room", "New room", renderNewRoomForm())} ${renderOutboxCard()}
    ${renderCard("survey", rows.length > 1 ? `${formatCount(rows.length, "room")}, worst first` : "Survey", list)}`;
}
