// The search form: its state, its requests and its event handlers.
import { requestJson } from "./page.api.js";
import { attachCitation, getSearchableText, readFileSection } from "./page.file.js";
import { renderResult, summarizeResults } from "./page.results.js";
import { loadValue, saveValue } from "./page.storage.js";

const STORAGE_KEY = "qa-models-form";
const IDLE_MESSAGE = "Passages will appear here.";
const UPLOAD_TIMEOUT_SECONDS = 120;
const MIN_RECONNECT_DELAY_SECONDS = 1;
const MAX_RECONNECT_DELAY_SECONDS = 30;

const getElement = (id) => document.getElementById(id);
const questionInput = getElement("question");
const textInput = getElement("context");

let selectedSource = null; // "index" or "text", once the user has chosen.
let openedFile = null; // {name, text, blocks, warnings}
let isFileDetached = false; // Whether `textInput` differs from the text of `openedFile`.
let uploadError = null; // The message of the last upload, if it failed.
let uploadingName = null; // The name of the file whose upload is in progress.
let isStateSaved = true;
let searchController = new AbortController();
let uploadController = new AbortController();
let reconnectTimer;

function saveState() {
  const text = openedFile && !isFileDetached ? null : textInput.value;
  const question = questionInput.value;
  isStateSaved = saveValue(STORAGE_KEY, { question, text, selectedSource, openedFile, uploadError });
}

function restoreState() {
  const state = loadValue(STORAGE_KEY) ?? {};
  ({ selectedSource = null, openedFile = null, uploadError = null } = state);
  isFileDetached = Boolean(openedFile) && state.text !== null;
  questionInput.value = state.question ?? "";
  textInput.value = state.text ?? openedFile?.text ?? "";
  renderFileNotice();
}

function renderFileNotice() {
  const messages = [];
  if (uploadingName) {
    messages.push(`Opening ${uploadingName}…`);
  } else if (uploadError) {
    messages.push(uploadError);
  } else if (isFileDetached) {
    messages.push(`The text was edited, so ${openedFile.name} is detached: passages cite no file, page or section.`);
    messages.push("Undo the edit to restore them.", ...openedFile.warnings);
  } else if (openedFile) {
    messages.push(`Opened ${openedFile.name}.`, ...openedFile.warnings);
  }
  if (!isStateSaved && textInput.value) messages.push("The browser cannot keep this text over a reload.");
  setMessage(getElement("file-notice"), messages.join(" "));
  getElement("file-notice").classList.toggle("error", Boolean(uploadError));
}

/** Updates a live region only if `message` differs, because each update is announced. */
function setMessage(element, message) {
  if (element.textContent !== message) element.textContent = message;
}

/** Shows or hides a button. Focus moves to the question instead of being lost with the button. */
function setButtonVisible(button, isVisible) {
  if (!isVisible && document.activeElement === button) questionInput.focus({ preventScroll: true });
  button.hidden = !isVisible;
}

/** Replaces the results with `message`, and aborts the requests that belong to them. */
function resetResults(message, { isError = false, isRetryable = false } = {}) {
  searchController.abort();
  searchController = new AbortController();
  setMessage(getElement("status"), message);
  getElement("status").classList.toggle("error", isError);
  setButtonVisible(getElement("retry"), isRetryable);
  getElement("results").replaceChildren();
}

function showError(message, isRetryable = false) {
  resetResults(message, { isError: true, isRetryable });
  scrollToResults();
}

/** Scrolls to the results, unless the status and the first result are already fully visible. */
function scrollToResults() {
  const panel = getElement("results-panel");
  const { bottom } = (getElement("results").firstElementChild ?? panel).getBoundingClientRect();
  const { offsetTop, height } = visualViewport; // Excludes an on-screen keyboard.
  if (panel.getBoundingClientRect().top < offsetTop || bottom > offsetTop + height) panel.scrollIntoView();
}

function showSource(source) {
  getElement(`source-${source}`).checked = true;
  getElement("text-panel").hidden = source === "index";
}

function handleFormChange() {
  resetResults(IDLE_MESSAGE);
  saveState();
  renderFileNotice();
}

/** Returns the selected source's request fields, and how it cites and expands a passage. */
function createSearchSource() {
  const { signal } = searchController;
  const fetchSection = (json) => requestJson("v1/section", { json, signal });
  if (getElement("source-index").checked) {
    return {
      requestFields: {},
      citePassage: (passage) => passage,
      loadSection: ({ start, file }) => fetchSection({ offset: start, file }),
    };
  }
  const file = openedFile;
  if (file && !isFileDetached) {
    return {
      requestFields: { text: getSearchableText(file) },
      citePassage: (passage) => attachCitation(file, passage),
      loadSection: (passage) => readFileSection(file, passage),
    };
  }
  const text = textInput.value;
  return {
    requestFields: { text },
    // The headings that the server infers from a detached file's text are not the file's.
    citePassage: (passage) => (file ? { ...passage, section: null } : passage),
    loadSection: ({ start }) => fetchSection({ offset: start, text }),
  };
}

async function runSearch() {
  if (getElement("source-text").checked && !textInput.value.trim()) {
    showError("Paste a text or open a file first.");
    return;
  }
  resetResults("Searching…");
  scrollToResults();
  const { signal } = searchController;
  const source = createSearchSource();
  try {
    const json = { question: questionInput.value, ...source.requestFields };
    const { passages } = await requestJson("v1/search", { json, signal });
    if (signal.aborted) return;
    const items = passages.map((passage) => renderResult(source.citePassage(passage), () => source.loadSection(passage)));
    setMessage(getElement("status"), summarizeResults(passages));
    getElement("results").replaceChildren(...items);
    scrollToResults();
  } catch (error) {
    if (!signal.aborted) showError(error.message, error.isRetryable);
  }
}

/** Aborts an upload in progress, and clears the error of the previous one. */
function resetUpload() {
  uploadController.abort();
  uploadController = new AbortController();
  uploadingName = uploadError = null;
}

async function openFile(file) {
  resetUpload();
  const { signal } = uploadController;
  uploadingName = file.name;
  selectedSource = "text";
  showSource(selectedSource);
  handleFormChange();
  try {
    const path = `v1/read?name=${encodeURIComponent(file.name)}`;
    const options = { file, signal, timeoutSeconds: UPLOAD_TIMEOUT_SECONDS };
    const { text, blocks, warnings } = await requestJson(path, options);
    if (signal.aborted) return;
    openedFile = { name: file.name, text, blocks, warnings };
    isFileDetached = false;
    textInput.value = text;
    questionInput.focus();
  } catch (error) {
    if (signal.aborted) return;
    uploadError = `${file.name} was not opened. ${error.message}`;
    if (textInput.value) uploadError += " Questions still go to the text below.";
  }
  uploadingName = null;
  handleFormChange();
}

/** Offers the server's documents as a source. Retries a transient failure with backoff. */
async function loadDocumentCount(retryDelaySeconds = MIN_RECONNECT_DELAY_SECONDS) {
  clearTimeout(reconnectTimer);
  let documentCount;
  try {
    ({ documents: documentCount } = await requestJson("v1/search"));
  } catch (error) {
    setMessage(getElement("connection-error"), error.isTransient ? `${error.message} Retrying…` : error.message);
    setButtonVisible(getElement("reconnect"), true);
    clearTimeout(reconnectTimer); // A concurrent call may have set it.
    if (error.isTransient) {
      const nextDelaySeconds = Math.min(2 * retryDelaySeconds, MAX_RECONNECT_DELAY_SECONDS);
      reconnectTimer = setTimeout(() => loadDocumentCount(nextDelaySeconds), 1000 * retryDelaySeconds);
    }
    return;
  }
  setMessage(getElement("connection-error"), "");
  setButtonVisible(getElement("reconnect"), false);
  if (!documentCount) return;
  getElement("document-count").textContent =
    documentCount === 1 ? "The server's document" : `The server's ${documentCount} documents`;
  getElement("sources").hidden = false;
  const isTextInUse = textInput.value || document.activeElement === textInput;
  const source = selectedSource ?? (isTextInUse ? "text" : "index");
  if (!getElement(`source-${source}`).checked) resetResults(IDLE_MESSAGE);
  showSource(source);
}

function handleTextInput() {
  resetUpload();
  if (!textInput.value) openedFile = null;
  // A textarea normalizes line endings.
  isFileDetached = Boolean(openedFile) && textInput.value !== openedFile.text.replace(/\r\n?/g, "\n");
  handleFormChange();
}

function handleDragEvent(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  textInput.classList.toggle("drop-target", event.type === "dragover");
  if (event.type !== "drop") return;
  const { files } = event.dataTransfer;
  if (files.length === 1) openFile(files[0]);
  else showError("Drop one file at a time.");
}

getElement("search-form").addEventListener("submit", (event) => {
  event.preventDefault();
  runSearch();
});
getElement("retry").addEventListener("click", runSearch);
getElement("reconnect").addEventListener("click", () => loadDocumentCount());
getElement("sources").addEventListener("change", ({ target }) => {
  selectedSource = target.value;
  showSource(selectedSource);
  handleFormChange();
});
questionInput.addEventListener("input", handleFormChange);
textInput.addEventListener("beforeinput", ({ inputType }) => {
  const isAllSelected = textInput.selectionEnd - textInput.selectionStart === textInput.value.length;
  if (isAllSelected && inputType.startsWith("insert")) openedFile = null; // Replaced, not edited.
});
textInput.addEventListener("input", handleTextInput);
getElement("open-file").addEventListener("click", () => getElement("file").click());
getElement("file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await openFile(target.files[0]);
  target.value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, handleDragEvent);

restoreState();
loadDocumentCount();
