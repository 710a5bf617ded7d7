// Renders the passages of a search response, each expandable to its section.
import { renderText } from "./page.text.js";

const MIN_CONFIDENT_RELEVANCE = 0.5;
const MAX_HEADLINE_LENGTH = 80; // In characters. A longer answer is only marked in its passage.

/** Returns the status message for `passages`. */
export function summarizeResults(passages) {
  const count = passages.length;
  if (!count) return "Nothing found. Try other words.";
  const countText = count === 1 ? "1 passage" : `${count} passages`;
  if (passages.some(isConfident)) return `Found ${countText}.`;
  return `No confident match. ${countText} may be related.`;
}

/**
 * Returns the list item of one passage.
 *
 * @param {object} passage A `SearchResult`.
 * @param {function} loadSection Resolves to the passage's section, as from `POST /v1/section`.
 */
export function renderResult(passage, loadSection) {
  const item = document.getElementById("result-template").content.firstElementChild.cloneNode(true);
  const { file, page, section, relevance } = passage;
  item.classList.toggle("uncertain", !isConfident(passage));
  const headline = item.querySelector(".headline");
  if (hasHeadline(passage)) headline.textContent = passage.answer.text;
  else headline.remove();
  item.querySelector(".source").textContent = [file, page && `page ${page}`, section].filter(Boolean).join(" · ");
  const relevanceText = `${Math.floor(100 * relevance)}% relevance`;
  item.querySelector(".relevance").textContent = isConfident(passage) ? relevanceText : `Uncertain · ${relevanceText}`;
  item.querySelector(".passage").append(...renderPassage(passage));
  bindSectionToggle(item, passage, loadSection);
  return item;
}

function isConfident({ relevance }) {
  return relevance >= MIN_CONFIDENT_RELEVANCE;
}

function hasHeadline(passage) {
  const { answer, text } = passage;
  if (!answer || !isConfident(passage)) return false;
  return answer.text.length <= MAX_HEADLINE_LENGTH && answer.text.trim() !== text.trim();
}

function renderPassage({ text, highlight }) {
  return renderText(text, { highlight: highlight?.map((offset) => toCodeUnitOffset(text, offset)) });
}

function bindSectionToggle(item, passage, loadSection) {
  const toggle = item.querySelector(".section-toggle");
  const quote = item.querySelector(".passage");
  const notice = item.querySelector(".section-notice");
  let section = null;
  let isLoading = false;

  function showNotice(message, isError = false) {
    notice.textContent = message;
    notice.classList.toggle("error", isError);
  }

  function setExpanded(isExpanded) {
    toggle.ariaExpanded = String(isExpanded);
    toggle.textContent = isExpanded ? "Show passage only" : "Show whole section";
    quote.classList.toggle("expanded", isExpanded);
    showNotice(isExpanded && section.is_truncated ? "This section is long, so only part of it is shown." : "");
    if (isExpanded) {
      quote.tabIndex = 0; // For keyboard scrolling.
      showSection(quote, section, passage);
    } else {
      quote.removeAttribute("tabindex");
      quote.replaceChildren(...renderPassage(passage));
    }
    item.scrollIntoView({ block: "nearest" });
  }

  toggle.addEventListener("click", async () => {
    if (isLoading) return;
    if (!section) {
      isLoading = true;
      showNotice("Loading the section…");
      try {
        section = await loadSection();
      } catch (error) {
        showNotice(error.message, true);
        notice.scrollIntoView({ block: "nearest" });
        return;
      } finally {
        isLoading = false;
      }
    }
    setExpanded(toggle.ariaExpanded !== "true");
  });
}

/** Fills `quote` with `section`, scrolled so that the start of `passage` is visible. */
function showSection(quote, section, passage) {
  const highlight = passage.answer && locateAnswer(passage.answer, section);
  const blocks = renderText(section.text, { highlight, hasHeadings: true });
  quote.replaceChildren(...blocks);
  const passageOffset = estimateOffset(section, passage.start);
  const target = quote.querySelector("mark") ?? blocks.findLast(({ dataset }) => dataset.offset <= passageOffset);
  if (!target) return;
  quote.scrollTop += target.getBoundingClientRect().top - quote.getBoundingClientRect().top - quote.clientHeight / 2;
}

/** Returns the [start, end] of `answer` in the section's text, or null if it is absent. */
function locateAnswer(answer, section) {
  const { text } = section;
  const expectedOffset = estimateOffset(section, answer.start);
  // The enclosing block distinguishes the answer from other occurrences of the same words.
  const hasBlock = answer.passage && text.includes(answer.passage);
  const query = hasBlock ? answer.passage : answer.text;
  const shift = hasBlock ? toCodeUnitOffset(query, answer.start - answer.passage_start) : 0;
  if (!query) return null;
  let start = null;
  for (let index = text.indexOf(query); index >= 0; index = text.indexOf(query, index + 1)) {
    const candidate = index + shift;
    if (start === null || Math.abs(candidate - expectedOffset) < Math.abs(start - expectedOffset)) start = candidate;
  }
  return start === null ? null : [start, start + answer.text.length];
}

/** Maps a document offset into the section's text. Inexact: the server normalizes whitespace. */
function estimateOffset(section, documentOffset) {
  return toCodeUnitOffset(section.text, Math.max(documentOffset - section.start, 0));
}

/** The server counts code points, and JavaScript counts UTF-16 code units. */
function toCodeUnitOffset(text, codePointOffset) {
  return [...text].slice(0, codePointOffset).join("").length;
}
