// The admin routes, called with the session's cookie and CSRF token.

import { Refusal, query, root, send as request } from "../lib/http.js";

const { role, csrf } = document.body.dataset;
const base = "/v1/admin";
const [readTimeout, workTimeout] = [60000, 3600000];
const roles = ["viewer", "editor", "owner"];

// may only tidies the page. The server checks the role on every request.
export const may = (needed) => roles.indexOf(role) >= roles.indexOf(needed);

export const href = (url) => base + url;

function refused(refusal) {
  if (refusal.status === 401) location.reload(); // the server now answers with its sign-in
  throw refusal;
}

async function call(method, url, body, headers, timeout = method === "GET" ? readTimeout : workTimeout) {
  return (await request(method, root + base + url, { body, timeout, headers: { "X-CSRF-Token": csrf, ...headers } }).catch(refused)).body;
}

export const get = (url, parameters = {}) => call("GET", query(url, parameters));
export const post = (url, body) => call("POST", url, body);
export const patch = (url, body, headers) => call("PATCH", url, body, headers);
export const put = (url, body) => call("PUT", url, body);
export const remove = (url) => call("DELETE", url);

// send uses XMLHttpRequest, because fetch does not tell how much of a file has gone.
export function send(method, url, file, onProgress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open(method, root + base + url);
    xhr.responseType = "json";
    xhr.setRequestHeader("X-CSRF-Token", csrf);
    xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    xhr.onloadend = () => (xhr.status >= 200 && xhr.status < 300 ? resolve(xhr.response) : reject(new Refusal(xhr.status, xhr.response)));
    xhr.send(file);
  }).catch(refused);
}
