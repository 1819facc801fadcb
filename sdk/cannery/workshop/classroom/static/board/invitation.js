// The link and its QR code, large enough for the back of the room.

import { h, notice, order, svg } from "../kit.js";

// Scanners need this many light squares around a code.
const MARGIN = 4;

export async function invite() {
  const { url, code, qr } = await order("invitation");
  const side = qr.length + 2 * MARGIN;
  const squares = qr.flatMap((row, y) => row.map((isDark, x) => (isDark ? `M${x + MARGIN} ${y + MARGIN}h1v1h-1z` : "")));
  const picture = svg("svg", { viewBox: `0 0 ${side} ${side}`, role: "img", "aria-label": "The link, as a QR code", "shape-rendering": "crispEdges" },
    svg("rect", { width: side, height: side, fill: "#fff" }),
    svg("path", { d: squares.join(""), fill: "#000" }));
  const isLocal = new URL(url).hostname.startsWith("127.");
  notice("Join the class", h("div.invitation", {},
    picture,
    h("div.stack", {},
      h("span.quiet", {}, "Scan it, or open"),
      h("b", {}, url),
      h("span.quiet", {}, "and type"),
      h("b.code", { id: "join-code" }, `${code.slice(0, 4)} ${code.slice(4)}`),
      isLocal && h("p.problem", {}, "Only this machine can open that. For the room, start the class with --listen 0.0.0.0."))));
}
