// JSON values in sessionStorage, which may be disabled or full.

/** Returns the value stored under `key`, or null. */
export function loadValue(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

/** Stores `value` and returns true. On failure, removes the stale value and returns false. */
export function saveValue(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    try {
      sessionStorage.removeItem(key);
    } catch {} // Storage is disabled.
    return false;
  }
}
