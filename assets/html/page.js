// Searching and zooming. Everything else works without a script.
"use strict";
const flame = document.querySelector(".flame");
const levels = [...(flame?.children ?? [])].map((level, depth) =>
  [...level.children].map(element => {
    const left = parseFloat(element.style.left);
    return { element, depth, left, right: left + parseFloat(element.style.width) };
  }));
const frames = levels.flat();
const SLACK = 0.002;
const isWithin = (inner, outer) => inner.left > outer.left - SLACK && inner.right < outer.right + SLACK;
const caption = Object.assign(document.createElement("p"), { className: "frame", ariaLive: "polite" });
let current = frames[0];

function zoom(into) {
  const scale = 100 / (into.right - into.left);
  for (const frame of frames) {
    const isAbove = frame.depth <= into.depth;
    frame.element.hidden = !(isAbove ? isWithin(into, frame) : isWithin(frame, into));
    frame.element.style.left = `${isAbove ? 0 : (frame.left - into.left) * scale}%`;
    frame.element.style.width = `${isAbove ? 100 : (frame.right - frame.left) * scale}%`;
  }
}

// The Tab key stops only on the current frame.
function choose(frame) {
  current.element.tabIndex = -1;
  current = frame;
  frame.element.tabIndex = 0;
  frame.element.focus();
  describe(frame);
}

function describe(frame) {
  caption.replaceChildren(frame.element.title);
  if (frame.element.hash) {
    const link = Object.assign(document.createElement("a"), { href: frame.element.hash, textContent: "code" });
    caption.append(" · ", link);
  }
}

function neighbour(key) {
  const visible = depth => (levels[depth] ?? []).filter(frame => !frame.element.hidden);
  const row = visible(current.depth);
  switch (key) {
    case "ArrowUp": return visible(current.depth - 1).find(frame => isWithin(current, frame)) ?? current;
    case "ArrowDown": return visible(current.depth + 1).find(frame => isWithin(frame, current)) ?? current;
    case "ArrowLeft": return row[row.indexOf(current) - 1] ?? current;
    case "ArrowRight": return row[row.indexOf(current) + 1] ?? current;
  }
}

if (flame) {
  caption.textContent = "A click or Enter zooms in, Esc zooms out, and the arrows move.";
  flame.before(caption);
  for (const frame of frames) {
    frame.element.tabIndex = frame === current ? 0 : -1;
    frame.element.addEventListener("click", event => {
      event.preventDefault();
      zoom(frame);
      choose(frame);
    });
  }
  flame.addEventListener("keydown", event => {
    const next = neighbour(event.key);
    if (next) choose(next);
    else if (event.key === "Enter") zoom(current);
    else if (event.key === "Escape") zoom(frames[0]);
    else return;
    event.preventDefault();
  });
}

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const search = make("input", {
  type: "search", placeholder: "Search (/)", ariaLabel: "Search the lists, the flame graph and the functions",
});
const found = make("output");
const stepper = (textContent, title, direction) =>
  make("button", { textContent, title, ariaLabel: title, onclick: () => step(direction) });
document.querySelector("nav").append(
  search, stepper("↑", "Previous match (Shift+Enter)", -1), stepper("↓", "Next match (Enter)", 1), found);
const searched = [...document.querySelectorAll(".list > div > div, .flame a, h3")];
let matches = [];
let position = -1;

search.addEventListener("input", () => {
  const wanted = search.value.toLowerCase();
  // A list keeps its height while it is filtered, so that nothing else moves.
  for (const list of document.querySelectorAll(".list")) {
    list.style.height = wanted && (list.style.height || getComputedStyle(list).height);
  }
  matches[position]?.classList.remove("current");
  matches = [];
  position = -1;
  for (const element of searched) {
    const isMatch = element.textContent.toLowerCase().includes(wanted);
    if (element.closest(".list")) element.hidden = !isMatch;
    else element.classList.toggle("match", wanted !== "" && isMatch);
    if (wanted && isMatch) matches.push(element);
  }
  found.value = wanted && `${matches.length} found`;
});
search.addEventListener("keydown", event => {
  if (event.key === "Enter") step(event.shiftKey ? -1 : 1);
});

function step(direction) {
  if (!matches.length) return;
  matches[position]?.classList.remove("current");
  const start = position < 0 && direction < 0 ? 0 : position;
  position = (start + direction + matches.length) % matches.length;
  const element = matches[position];
  const frame = frames.find(it => it.element === element);
  if (frame) {
    // This zooms in only as far as the frame needs to be readable.
    const width = it => it.right - it.left;
    zoom(frames.find(it => it.depth <= frame.depth && isWithin(frame, it) && width(it) <= 10 * width(frame)) ?? frame);
    describe(frame);
  }
  element.classList.add("current");
  (element.closest("section") ?? element).scrollIntoView();
  found.value = `${position + 1} of ${matches.length}`;
}

addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus({ preventScroll: true });
  }
});

// A function's column titles follow its rows sideways.
for (const rows of document.querySelectorAll(".code")) {
  rows.addEventListener("scroll", () => { rows.previousElementSibling.scrollLeft = rows.scrollLeft; });
}

// A link to the current target would add nothing to the history, so Back would skip this place.
addEventListener("click", event => {
  const link = event.target.closest("a[href]:not([tabindex])");
  if (link?.hash === location.hash && !event.defaultPrevented) history.pushState(null, "", link.hash);
});

// Not every browser opens the <details> that contains the target of a link.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  const fold = target?.closest("details:not([open])");
  if (fold) {
    fold.open = true;
    target.scrollIntoView();
  }
}
addEventListener("hashchange", reveal);
reveal();
