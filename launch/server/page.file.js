// Citations and sections of an opened file: {name, text, blocks, warnings}, from `POST /v1/read`.
// A search sends only the text, so the server knows neither its pages nor its headings.
// All offsets count code points.

const MAX_SECTION_CHARACTERS = 10_000; // On each side, as in qa_models/retrieval/sections.py.
const SECTION_SEPARATOR = " > ";

/** Returns the file's text with tables of contents replaced by spaces, which preserves offsets. */
export function getSearchableText({ text, blocks }) {
  const codePoints = [...text];
  for (const { kind, start, end } of blocks) {
    if (kind === "contents") codePoints.fill(" ", start, end);
  }
  return codePoints.join("");
}

/** Returns `passage` with the file's name, and the page and section of its answer or its text. */
export function attachCitation(file, passage) {
  const blocks = findOverlappingBlocks(file, passage.answer ?? passage);
  return { ...passage, file: file.name, page: blocks[0]?.page, section: findCommonSection(blocks) };
}

/** Returns the sections that `passage` overlaps, in the format of `POST /v1/section`. */
export function readFileSection(file, passage) {
  const { blocks } = file;
  const passageBlocks = findOverlappingBlocks(file, passage);
  let isTruncated = false;

  function findBoundaryBlock(anchor, step) {
    let index = blocks.indexOf(anchor);
    while (blocks[index + step] && isWithinSection(blocks[index + step].section, anchor.section)) {
      if (Math.abs(blocks[index + step].start - anchor.start) > MAX_SECTION_CHARACTERS) {
        isTruncated = true;
        break;
      }
      index += step;
    }
    return blocks[index];
  }

  const { start } = findBoundaryBlock(passageBlocks[0], -1);
  const { end } = findBoundaryBlock(passageBlocks.at(-1), 1);
  const text = [...getSearchableText(file)].slice(start, end).join("");
  return { text, start, end, is_truncated: isTruncated };
}

function findOverlappingBlocks({ blocks }, { start, end }) {
  return blocks.filter((block) => block.kind !== "contents" && block.end > start && block.start < end);
}

/** Returns the innermost section that contains all of `blocks`, or null. */
function findCommonSection(blocks) {
  const headings = blocks[0]?.section?.split(SECTION_SEPARATOR) ?? [];
  for (; headings.length; headings.pop()) {
    const section = headings.join(SECTION_SEPARATOR);
    if (blocks.every((block) => isWithinSection(block.section, section))) return section;
  }
  return null;
}

function isWithinSection(section, parent) {
  return section === parent || Boolean(parent && section?.startsWith(parent + SECTION_SEPARATOR));
}
