// Zoom, search and hover for the boxes that flame.c has drawn. Names are only ever set as text.
"use strict";

const svg = document.documentElement;
const margin = Number(svg.dataset.margin);
const padding = Number(svg.dataset.padding);
const characterWidth = Number(svg.dataset.character);
const drawnHeight = svg.height.baseVal.value;
const kindNotes = {
    inline: "inlined",
    tailcall: "tail call",
    cut: "the callers beyond this point are not known",
};

// Callers come before their callees, and from left to right.
const boxes = new Map();
const callers = [];
for (const group of document.querySelectorAll(".frame")) {
    const [depth, start, count] = group.dataset.box.split(" ").map(Number);
    const box = {
        group, depth, start, count, self: count, name: group.dataset.name,
        rect: group.querySelector("rect"), text: group.querySelector("text"),
    };
    group.querySelector("title").remove(); // the tip takes its place
    if (depth > 0)
        callers[depth - 1].self -= count;
    callers[depth] = box;
    boxes.set(group, box);
}
const root = callers[0];
let focus = root;

function add(parent, tag, properties = {}) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
}

const overlay = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
const controls = add(overlay, "div", {id: "controls"});
const found = add(controls, "span", {id: "found"});
const search = add(controls, "input", {id: "search", type: "search", placeholder: "Search  ( / )"});
const reset = add(controls, "button", {id: "reset", textContent: "Reset zoom"});
const tip = add(overlay, "div", {id: "tip", hidden: true});

function share(count, whole = root.count) {
    return `${(whole ? 100 * count / whole : 0).toFixed(1)}%`;
}

function fitted(name, width) {
    const room = Math.floor((width - 2 * padding) / characterWidth);
    if (room < 3)
        return "";
    const characters = Array.from(name);
    return characters.length <= room ? name : characters.slice(0, room - 1).join("") + "\u2026";
}

function isShown(box) {
    return box.start < focus.start + focus.count && focus.start < box.start + box.count;
}

function draw() {
    const scale = (svg.clientWidth - 2 * margin) / focus.count;
    for (const box of boxes.values()) {
        const isCaller = box.depth < focus.depth;
        box.group.classList.toggle("hidden", !isShown(box));
        box.group.classList.toggle("caller", isCaller);
        if (!isShown(box))
            continue;
        const {start, count} = isCaller ? focus : box;
        const x = margin + (start - focus.start) * scale;
        box.rect.setAttribute("x", x);
        box.rect.setAttribute("width", count * scale);
        box.text.setAttribute("x", x + padding);
        box.text.textContent = fitted(box.name, count * scale);
    }
    reset.disabled = focus === root;
}

function zoom(box) {
    focus = box;
    tip.hidden = true;
    draw();
}

// A match above another adds no samples. The text is taken as it is: C++ names are full of * and (.
function highlight() {
    const wanted = search.value.toLowerCase();
    let matched = 0, coveredTo = 0;
    for (const box of boxes.values()) {
        const matches = wanted !== "" && box !== root && box.name.toLowerCase().includes(wanted);
        box.group.classList.toggle("match", matches);
        if (matches && box.start >= coveredTo) {
            matched += box.count;
            coveredTo = box.start + box.count;
        }
    }
    svg.classList.toggle("searching", wanted !== "");
    found.textContent = wanted ? `${share(matched)} of samples` : "";
}

function describe(box) {
    const {kind, module, file} = box.group.dataset;
    const zoomed = box.depth > focus.depth && focus !== root;
    const lines = [
        [`${box.count} sample${box.count === 1 ? "" : "s"}, ${share(box.count)}`,
         zoomed && `${share(box.count, focus.count)} of the zoom`, `self ${share(box.self)}`],
        [file, module, kindNotes[kind], box.group.classList.contains("guess") && "not confirmed"],
    ];
    tip.replaceChildren();
    add(tip, "b", {textContent: box.name});
    for (const parts of lines)
        add(tip, "div", {textContent: parts.filter(Boolean).join(" \u00b7 ")});
}

function boxAt(event) {
    return boxes.get(event.target.closest(".frame"));
}

function hover(event) {
    const box = boxAt(event), gap = 14;
    tip.hidden = !box;
    if (!box)
        return;
    describe(box);
    const left = Math.min(event.pageX + gap, svg.clientWidth - tip.offsetWidth - margin);
    const fitsAbove = event.clientY > tip.offsetHeight + gap;
    tip.style.left = `${Math.max(left, 0)}px`;
    tip.style.top = `${event.pageY + (fitsAbove ? -tip.offsetHeight - gap : gap)}px`;
}

function onKey(event) {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (isFind || (event.key === "/" && event.target !== search)) {
        event.preventDefault();
        search.focus();
    } else if (event.key === "Escape") {
        search.value = "";
        highlight();
        zoom(root);
    }
}

// From here on the graph takes the window's width, and its text keeps its size.
svg.removeAttribute("viewBox");
svg.setAttribute("width", "100%");
svg.style.minHeight = `max(${drawnHeight}px, 100vh)`;
svg.classList.add("live");
overlay.id = "overlay";
overlay.setAttribute("width", "100%");
overlay.setAttribute("height", "100%");

svg.addEventListener("click", event => boxAt(event) && zoom(boxAt(event)));
svg.addEventListener("mousemove", hover);
svg.addEventListener("mouseleave", () => { tip.hidden = true; });
search.addEventListener("input", highlight);
reset.addEventListener("click", () => zoom(root));
window.addEventListener("keydown", onKey);
window.addEventListener("resize", draw);
draw();
