// Talks to the network's gateway, and keeps the token that orders need.

export class Refusal extends Error {
  /** The status is 0 if nothing answered. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** What is said when nothing answers. A class's pages have their own words. */
export const silence = { text: "The network does not answer. `cannery start` starts it." };

export async function request(path, options) {
  let response, body;
  try {
    response = await fetch(path, options);
    body = await response.text();
  } catch {
    throw new Refusal(0, silence.text);
  }
  if (!response.ok) throw new Refusal(response.status, body);
  return JSON.parse(body);
}

export function ask(question, parameters = {}) {
  return request(`/_/dashboard/api/${question}?${new URLSearchParams(parameters)}`);
}

export async function order(name, details = {}) {
  const headers = { authorization: `Bearer ${localStorage.getItem("cannery.token")}` };
  try {
    const body = JSON.stringify(details);
    return await request(`/_/control/${name}`, { method: "POST", headers, body });
  } catch (error) {
    if (error.status === 403) access.callers = null;
    throw error;
  }
}

export const access = {
  /** The names and principals that calls can be made as, or null while the page is read-only. */
  callers: null,

  get caller() {
    const names = this.callers?.map(([name]) => name) ?? [];
    const chosen = localStorage.getItem("cannery.caller");
    return names.includes(chosen) ? chosen : names.at(-1);
  },

  set caller(name) {
    localStorage.setItem("cannery.caller", name);
  },

  /** Trades the ticket that `cannery dashboard` put in the address for the token. */
  async enter() {
    const passed = new URLSearchParams(location.hash.slice(1));
    if (!passed.has("ticket")) return;
    history.replaceState(null, "", "#/");
    try {
      const token = await request("/_/dashboard/enter", { method: "POST", body: passed.get("ticket") });
      localStorage.setItem("cannery.token", token);
    } catch (error) {
      // The browser that used the link up has no need of it again.
      await this.check();
      if (!this.callers) throw error;
    }
    this.caller = passed.get("identity");
  },

  /** A token lasts until the network stops. */
  async check() {
    const token = localStorage.getItem("cannery.token");
    try {
      this.callers = token && (await order("dashboard.callers"));
    } catch (error) {
      if (error.status !== 403) throw error;
      if (localStorage.getItem("cannery.token") === token) localStorage.removeItem("cannery.token");
    }
  },
};
