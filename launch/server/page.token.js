// The bearer token, and the dialog that prompts for it.
import { loadValue, saveValue } from "./page.storage.js";

const STORAGE_KEY = "qa-models-token";

const dialog = document.getElementById("token-dialog");
const tokenInput = document.getElementById("token");

let token = loadValue(STORAGE_KEY);
let pendingPrompt = null; // Shared by concurrent requests.

/** Returns the token, or null if none was entered. */
export function getToken() {
  return token;
}

/** Discards `rejectedToken` and prompts for another. Resolves to false if the user cancels. */
export async function replaceToken(rejectedToken) {
  if (token && token !== rejectedToken) return true; // Replaced while the request was in flight.
  pendingPrompt ??= promptForToken().finally(() => (pendingPrompt = null));
  return pendingPrompt;
}

async function promptForToken() {
  const message = document.getElementById("token-message");
  message.textContent = token ? "The server rejected that token." : "This server requires a token.";
  message.classList.toggle("error", Boolean(token));
  setToken(null);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue === "submit") setToken(tokenInput.value.trim());
  tokenInput.value = "";
  return Boolean(token);
}

function setToken(value) {
  token = value;
  saveValue(STORAGE_KEY, token);
}
