// The public API, called with the shopper's token.

import { request } from "../lib/http.js";

const tokenKey = "doorbuster.token";

// The shop's login hands the token over as #token=…. It leaves the address at
// once, so that it is in no bookmark and no shared link.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.setItem(tokenKey, given);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return given;
}

// userOf is for the greeting only. The server checks the token.
function userOf(token) {
  try {
    const payload = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return String(JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0)))).sub);
  } catch {
    return null;
  }
}

const token = takeToken() ?? sessionStorage.getItem(tokenKey);
addEventListener("hashchange", () => takeToken() && location.reload());

export const user = token && userOf(token);

const session = new AbortController();

// signedIn aborts when the server stops taking the token.
export const signedIn = session.signal;

export function signOut() {
  sessionStorage.removeItem(tokenKey);
  location.reload();
}

export async function call(method, url, headers) {
  try {
    return await request(method, url, { headers: { ...(user && { Authorization: `Bearer ${token}` }), ...headers } });
  } catch (refusal) {
    if (refusal.status === 401) {
      sessionStorage.removeItem(tokenKey);
      session.abort();
    }
    throw refusal;
  }
}

export const get = async (url) => (await call("GET", url)).body;

// look sends no token, so that a CDN may answer.
export const look = async (url, headers) => (await request("GET", url, { headers })).body;
