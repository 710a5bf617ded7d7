// Renders plain text as paragraphs, lists, code and tables. The response has no block kinds, so
// they are inferred. Document text enters the DOM only as text nodes, never as markup.
// All offsets count UTF-16 code units.

const LIST_MARKER = /^(\s*)(?:[-*+•◦▪‣–●○■\uf0a7\uf0b7]|(\(?(?:\d{1,3}|[a-z])[.)]))\s+(?=\S)/;
const SHELL_PROMPT = /^\s*(?:(?:\S+@\S+)?[$#] [a-z./]|>>> )/;
const SHELL_SYNTAX = /\s--?[a-z]|\s[~.]?\/\w|[\\{}[\]]|\$[({a-zA-Z]|\w=\S|&&/;
const SHELL_FILTER = /\|\s*(?:[ef]?grep|sort|uniq|wc|head|tail|awk|sed|xargs|tee|less|gzip|sudo|sh|bash)\b/;
const CODE_START = /^\s*(?:[a-z./~$<[{]|[A-Z]{3,}\s)/;
const CODE_LINE_END = /(?:[{}\\]|\);|^\s*[A-Z]{3,}\s.*;)$/;
const SENTENCE_END = /(?:\S[.!?:,]|[。！？：])["”)]?$/;
const CELL_SEPARATOR = /(?<=^|\s)\|(?=\s|$)|(?<=\S *)\t/g;
const TABLE_RULE = /^(?=.*\|)(?=.*---)[\s|:-]+$/;
const FIELD_LABEL = /^\s*\p{Lu}[\p{L} ]{0,24}:\s/u;
const MIN_WRAP_WIDTH = 40; // In characters. A hard-wrapped paragraph's width is in this range.
const MAX_WRAP_WIDTH = 140;
const MAX_HEADING_LENGTH = 80;

/**
 * Returns the block elements of `text`. Each has its start offset in `dataset.offset`.
 *
 * @param {string} text A passage or a section.
 * @param {object} options `highlight` is the [start, end] to mark, or null. With `hasHeadings`,
 *     a short line without final punctuation is rendered as a heading.
 */
export function renderText(text, { highlight = null, hasHeadings = false } = {}) {
  const renderers = { paragraph: renderParagraph, list: renderList, code: renderCode, table: renderTable };
  const blocks = parseBlocks(text);
  return blocks.map(({ kind, lines }, index) => {
    const element = renderers[kind](lines, highlight);
    if (hasHeadings && kind === "paragraph" && index + 1 < blocks.length && isHeading(lines)) {
      element.className = "subheading";
    }
    element.dir = "auto";
    element.dataset.offset = lines[0].start;
    return element;
  });
}

/** Returns runs of lines of one kind, as {kind, lines}. A line is {text, start}. */
function parseBlocks(text) {
  const blocks = [];
  for (const lines of splitAtBlankLines(text)) {
    const hasLeadIn = /[:：]$/.test(blocks.at(-1)?.lines.at(-1).text ?? "");
    const isCode = isCodeBlock(lines, hasLeadIn);
    let block = null;
    for (const [index, line] of lines.entries()) {
      const kind = classifyLine(line, lines[index + 1], block, isCode);
      if (kind !== block?.kind) blocks.push((block = { kind, lines: [] }));
      block.lines.push(line);
    }
  }
  return blocks;
}

function splitAtBlankLines(text) {
  const groups = [[]];
  for (const match of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    const line = { text: match[1].trimEnd(), start: match.index };
    if (line.text) groups.at(-1).push(line);
    else groups.push([]);
  }
  return groups.filter((lines) => lines.length);
}

function isCodeBlock(lines, hasLeadIn) {
  const firstLine = lines[0].text;
  const lastLine = lines.at(-1).text;
  if (firstLine.startsWith("```")) return true;
  if (LIST_MARKER.test(firstLine) || SENTENCE_END.test(lastLine)) return false;
  if (SHELL_PROMPT.test(firstLine) || CODE_LINE_END.test(firstLine) || CODE_LINE_END.test(lastLine)) return true;
  return CODE_START.test(firstLine) && (hasLeadIn || isCommand(firstLine));
}

function classifyLine(line, nextLine, currentBlock, isInCodeBlock) {
  if (currentBlock?.kind === "table" && isTableRow(line)) return "table";
  if (SHELL_PROMPT.test(line.text)) return "code";
  if (currentBlock?.kind === "code" && (isInCodeBlock || currentBlock.lines.at(-1).text.endsWith("\\"))) {
    return "code";
  }
  if (nextLine && isTableRow(line) && isTableRow(nextLine) && !isCommand(line.text)) return "table";
  if (isInCodeBlock) return "code";
  if (LIST_MARKER.test(line.text)) return "list";
  if (currentBlock?.kind !== "list") return "paragraph";
  const isContinuation = /^[\s\p{Ll}]/u.test(line.text) || !SENTENCE_END.test(currentBlock.lines.at(-1).text);
  return isContinuation ? "list" : "paragraph";
}

function isCommand(text) {
  return SHELL_SYNTAX.test(text) || SHELL_FILTER.test(text);
}

function isTableRow({ text }) {
  return TABLE_RULE.test(text) || (text.search(CELL_SEPARATOR) >= 0 && !/^\s*\S{1,3}\t[^\t]{40,}$/.test(text));
}

function isHeading([{ text }, ...otherLines]) {
  return !otherLines.length && text.length <= MAX_HEADING_LENGTH && !SENTENCE_END.test(text);
}

function renderParagraph(lines, highlight) {
  return createElement("p", renderProse(lines, highlight));
}

function renderCode(lines, highlight) {
  const nodes = lines.flatMap((line) => ["\n", ...renderSegment(line, highlight)]);
  return createElement("pre", nodes.slice(1));
}

/** Numbered items keep the document's numbers, because a passage can start in mid-list. */
function renderList(lines, highlight) {
  const items = [];
  for (const line of lines) {
    const marker = LIST_MARKER.exec(line.text);
    if (marker) items.push({ marker, lines: [sliceSegment(line, marker[0].length)] });
    else items.at(-1).lines.push(line);
  }
  const [, firstIndent, firstNumber] = items[0].marker;
  const elements = items.map(({ marker: [, indent, number], lines: itemLines }) => {
    const marker = createElement("span", [number ?? "•"], "marker");
    const content = createElement("span", renderProse(itemLines, highlight));
    return createElement("li", [marker, content], indent.length > firstIndent.length ? "nested" : "");
  });
  const list = createElement(firstNumber ? "ol" : "ul", elements);
  list.role = "list"; // Safari drops the implicit role of a list with `list-style: none`.
  return list;
}

function renderTable(lines, highlight) {
  const hasOuterPipes = lines.every(({ text }) => /^\|.*\|$/.test(text));
  const rows = lines
    .filter(({ text }) => !TABLE_RULE.test(text))
    .map((line) => (hasOuterPipes ? sliceSegment(line, 1, -1) : line));
  const columnCount = rows.length ? splitCells(rows[0], Infinity).length : 0;
  const rowElements = rows.map((row, index) => {
    const cells = splitCells(row, columnCount).map((cell) => renderSegment(cell, highlight));
    return createElement("tr", cells.map((nodes) => createElement(index ? "td" : "th", nodes)));
  });
  return createElement("div", [createElement("table", rowElements)], "table-container");
}

/** Returns at most `maxCount` cells. Surplus separators stay in the text of the last one. */
function splitCells(row, maxCount) {
  const separators = [...row.text.matchAll(CELL_SEPARATOR)].slice(0, maxCount - 1);
  const starts = [0, ...separators.map(({ index }) => index + 1)];
  return starts.map((start, index) => sliceSegment(row, start, separators[index]?.index));
}

/** Joins hard-wrapped lines with spaces, so that they reflow, and keeps other line breaks. */
function renderProse(lines, highlight) {
  const width = Math.max(...lines.map(({ text }) => text.length));
  return lines.flatMap((line, index) => {
    const nodes = renderSegment(line, highlight);
    if (!index) return nodes;
    return [isHardWrapped(lines[index - 1].text, line.text, width) ? " " : "\n", ...nodes];
  });
}

function isHardWrapped(line, nextLine, width) {
  if (width < MIN_WRAP_WIDTH || width > MAX_WRAP_WIDTH) return false;
  if (line.endsWith(":") || FIELD_LABEL.test(nextLine) || (isCommand(line) && isCommand(nextLine))) return false;
  const [nextWord] = nextLine.match(/\S+/);
  return line.length + nextWord.length >= 0.8 * width; // The margin allows for proportional fonts.
}

function sliceSegment({ text, start }, relativeStart, relativeEnd) {
  return { text: text.slice(relativeStart, relativeEnd), start: start + relativeStart };
}

/** Returns the nodes of a {text, start} segment, with its overlap with `highlight` marked. */
function renderSegment({ text, start }, highlight) {
  const [markStart, markEnd] = (highlight ?? [0, 0]).map((offset) => Math.max(offset - start, 0));
  const markedText = text.slice(markStart, markEnd);
  if (!markedText) return [text];
  return [text.slice(0, markStart), createElement("mark", [markedText]), text.slice(markEnd)];
}

function createElement(tagName, children, className = "") {
  const element = document.createElement(tagName);
  if (className) element.className = className;
  element.append(...children);
  return element;
}
