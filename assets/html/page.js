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

const search = Object.assign(document.createElement("input"), {
  type: "search", placeholder: "Search the lists (/)", ariaLabel: "Search the lists and the flame graph",
});
const found = document.createElement("output");
document.querySelector("nav").append(search, found);
search.addEventListener("input", () => {
  const wanted = search.value.toLowerCase();
  const hasIt = element => element.textContent.toLowerCase().includes(wanted);
  const rows = [...document.querySelectorAll(".list > div > div")];
  rows.forEach(row => { row.hidden = !hasIt(row); });
  frames.forEach(({ element }) => element.classList.toggle("match", wanted !== "" && hasIt(element)));
  found.value = wanted && `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
});
addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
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
