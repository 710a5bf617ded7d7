// The HTTP client. Every failure becomes a RequestError with a message for the user.
import { getToken, replaceToken } from "./page.token.js";

const DEFAULT_TIMEOUT_SECONDS = 30;

class RequestError extends Error {
  /** `status` is the HTTP status, or null if no response arrived. */
  constructor(message, status = null) {
    super(message);
    // Whether the same request may succeed later without user input.
    this.isTransient = status === null || status === 429 || status >= 500;
    this.isRetryable = this.isTransient || status === 401;
  }
}

/**
 * Returns the parsed response. After a bearer challenge, prompts for a token and sends again.
 *
 * @param {string} path Relative to the page.
 * @param {object} options `json` or `file` is the body of a POST; without either, sends a GET.
 *     `signal` aborts the request, and `timeoutSeconds` limits each attempt.
 */
export async function requestJson(path, options = {}) {
  while (true) {
    const token = getToken();
    const { response, text } = await sendRequest(path, token, options);
    const challenge = response.headers.get("WWW-Authenticate") ?? "";
    if (response.status !== 401 || !/^Bearer\b/i.test(challenge)) return parseResponse(response, text);
    if (!(await replaceToken(token))) throw new RequestError("This server requires a token.", 401);
  }
}

async function sendRequest(path, token, { json, file, signal, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 1000 * timeoutSeconds);
  const headers = {};
  if (json) headers["Content-Type"] = "application/json";
  if (token) headers.Authorization = `Bearer ${token}`;
  try {
    const response = await fetch(path, {
      method: json || file ? "POST" : "GET",
      headers,
      body: json ? JSON.stringify(json) : file,
      signal: signal ? AbortSignal.any([timeout.signal, signal]) : timeout.signal,
    });
    return { response, text: await response.text() };
  } catch {
    throw new RequestError(
      timeout.signal.aborted
        ? `The server did not respond within ${timeoutSeconds} seconds.`
        : "The server cannot be reached.",
    );
  } finally {
    clearTimeout(timer);
  }
}

function parseResponse({ ok, status }, text) {
  let body;
  try {
    body = JSON.parse(text);
  } catch {} // A proxy's error page is not JSON.
  if (ok && body) return body;
  if (ok) throw new RequestError("The server's response is not JSON.");
  if (typeof body?.error === "string") throw new RequestError(body.error, status);
  if (status === 413) throw new RequestError("The request exceeds the server's size limit.", status);
  throw new RequestError(`The server is unavailable (HTTP ${status}).`, status);
}
