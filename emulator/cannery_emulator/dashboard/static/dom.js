// Builds elements, and brings those on the page up to date. A string only ever becomes text.

const SVG = "http://www.w3.org/2000/svg";
// What would hide or reorder the text around it: control characters, and the marks of direction.
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
const given = new WeakMap();

export function printable(text) {
  return text.replace(UNPRINTABLE, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);
}

/**
 * `h("a.quiet", { href }, "text")`. The props are attributes, apart from handlers (`onclick`),
 * CSS variables (`--lane`), and a `key` that tells an element from its siblings in `update`.
 */
export function h(tag, props, ...children) {
  return build((name) => document.createElement(name), tag, props, children);
}

export function svg(tag, props, ...children) {
  return build((name) => document.createElementNS(SVG, name), tag, props, children);
}

function build(create, tag, props, children) {
  const [name, ...classes] = tag.split(".");
  const element = create(name);
  assign(element, { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null });
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return [children]
    .flat(Infinity)
    .filter((it) => it || it === 0)
    .map((it) => (it instanceof Node ? it : new Text(printable(String(it)))));
}

function assign(element, props) {
  const before = given.get(element) ?? {};
  given.set(element, props);
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name] ?? false;
    if (name === "key" || name === "holds" || props[name] === before[name]) continue;
    if (name.startsWith("on")) element[name] = value || null;
    else if (name.startsWith("--")) element.style.setProperty(name, value === false ? "" : value);
    else if (value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
}

/**
 * Stands for an element that outlives each drawing, such as a form. As a plain child it would be
 * moved into every new drawing, which takes the focus from it.
 */
export const slot = (element, props) => h("div", { ...props, "data-slot": true, holds: element });

/**
 * Makes `children` the content of `parent`, keeping each node that is there already, so that the
 * focus, a selection and what was typed all outlive a refresh.
 */
export function update(parent, ...children) {
  reconcile(parent, children);
  for (const place of parent.querySelectorAll("[data-slot]")) {
    const { holds } = given.get(place);
    if (holds.parentNode !== place) place.replaceChildren(holds);
  }
}

function reconcile(parent, children) {
  const wanted = nodes(children);
  const spare = Map.groupBy([...parent.childNodes], identity);
  const kept = wanted.map((it) => spare.get(identity(it))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  wanted.forEach((fresh, place) => {
    const node = kept[place] ?? fresh;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (node === fresh) return;
    if (node instanceof Text) {
      if (node.data !== fresh.data) node.data = fresh.data;
    } else {
      assign(node, given.get(fresh));
      if (!node.hasAttribute("data-slot")) reconcile(node, [...fresh.childNodes]);
    }
  });
}

function identity(node) {
  return `${node.nodeName} ${given.get(node)?.key ?? ""}`;
}
