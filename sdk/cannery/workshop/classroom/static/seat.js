// The student's token, and the requests that carry it.

import { request, silence } from "./kit.js";

const TOKEN = "cannery.student";
const JSON_BODY = { "content-type": "application/json" };

silence.text = "The class's server does not answer. Go on typing: your work is kept in this browser until it does.";

export const seat = {
  get token() {
    return localStorage.getItem(TOKEN);
  },

  set token(token) {
    localStorage.setItem(TOKEN, token);
  },

  async join(code, name) {
    const body = JSON.stringify({ code, name });
    this.token = (await request("/api/v1/join", { method: "POST", headers: JSON_BODY, body })).token;
  },
};

const proof = () => ({ authorization: `Bearer ${seat.token}` });

export const get = (route) => request(`/api/v1/me${route}`, { headers: proof() });

export function post(route, fields = {}) {
  const options = { method: "POST", headers: { ...proof(), ...JSON_BODY }, body: JSON.stringify(fields) };
  return request(`/api/v1/me${route}`, options);
}
