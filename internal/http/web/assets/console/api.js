// The admin routes, called with the session's cookie and CSRF token.

import { Refusal, query, root, send as request } from "../lib/http.js";
import { refine } from "./wording.js";

const { role, csrf } = document.body.dataset;
const base = "/v1/admin";
const [readTimeout, workTimeout] = [60000, 3600000];
const roles = ["viewer", "support", "editor", "owner"];

// may only tidies the page. The server checks the role on every request.
export const may = (needed) => roles.indexOf(role) >= roles.indexOf(needed);

// scope has the ids and prefixes that a narrow key is confined to, and is empty for any other.
export const scope = document.body.dataset.coupons.split(" ").filter(Boolean);

export const inScope = (id) => !scope.length || scope.some((pattern) => (pattern.endsWith("*") ? id.startsWith(pattern.slice(0, -1)) : id === pattern));

// mayEverywhere is may for what belongs to the whole installation.
export const mayEverywhere = (needed) => !scope.length && may(needed);

export const href = (url) => base + url;

export function refused(refusal) {
  if (refusal.status === 401) location.reload(); // the server now answers with its sign-in
  if (refusal.problem?.detail) refusal.message = (refusal.problem = refine(refusal.problem)).detail;
  throw refusal;
}

async function call(method, url, body, headers, timeout = workTimeout) {
  return (await request(method, root + base + url, { body, timeout, headers: { "X-CSRF-Token": csrf, ...headers } }).catch(refused)).body;
}

export const get = (url, parameters = {}, timeout = readTimeout) => call("GET", query(url, parameters), undefined, {}, timeout);
export const post = (url, body, headers) => call("POST", url, body, headers);
export const patch = (url, body, headers) => call("PATCH", url, body, headers);
export const put = (url, body, headers) => call("PUT", url, body, headers);
export const remove = (url, headers) => call("DELETE", url, undefined, headers);

// send uses XMLHttpRequest, because fetch does not tell how much of a file has gone.
export function send(method, url, file, headers, onProgress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, root + base + url);
    xhr.responseType = "json";
    const disposition = `attachment; filename*=UTF-8''${encodeURIComponent(file.name).replace(/['()*]/g, escape)}`;
    Object.entries({ "X-CSRF-Token": csrf, "Content-Disposition": disposition, ...headers }).forEach((header) => xhr.setRequestHeader(...header));
    xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    xhr.onloadend = () => (xhr.status >= 200 && xhr.status < 300 ? resolve(xhr.response) : reject(new Refusal(xhr.status, xhr.response)));
    xhr.send(file);
  }).catch(async (refusal) => {
    if (refusal.status === 0) await requireReadable(file);
    refused(refusal);
  });
}

// A browser refuses to send a file that has changed since it was chosen, and reports that as it does a lost connection.
function requireReadable(file) {
  return file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Refusal(422, { detail: `The file ${file.name} has been changed or moved since you chose it. Choose it again.` });
  });
}
