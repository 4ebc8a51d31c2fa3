// Zoom, search and hover for the boxes that flame.c has listed. Names are only ever set as text.
"use strict";

const svg = document.documentElement;
const graph = document.getElementById("graph");
const margin = Number(svg.dataset.margin);
const padding = Number(svg.dataset.padding);
const characterWidth = Number(svg.dataset.character);
const rootTop = Number(svg.dataset.root);
const rise = Number(svg.dataset.rise); // negative if the graph hangs
const rowHeight = Math.abs(rise);
const detailLimit = Number(svg.dataset.details);
const drawnHeight = svg.height.baseVal.value;
const kindNotes = {
    inline: "inlined",
    tailcall: "tail call",
    cut: "the callers beyond this point are not known",
};

function linesOf(id) {
    return document.getElementById(id).textContent.split("\n").slice(0, -1);
}

function readFrames() {
    let before = [];
    return linesOf("frames").map(line => {
        if (line)
            before = line.split("\t").map((field, i) => field === "=" ? before[i] : field);
        const [name, hsl, kind, module, file, guess] = line ? before : [""];
        return {name, fill: `hsl(${hsl})`, kind, module, file, guess};
    });
}

// Callers come before their callees, and from left to right.
const frames = readFrames();
const root = {
    frame: {name: "all", kind: "all"}, depth: 0, start: 0, self: 0,
    count: Number(document.getElementById("boxes").dataset.samples),
};
const boxes = [root];
const rows = [[root]];
for (const line of linesOf("boxes")) {
    const [frame, count, self = 0, below = 0, right = 0] = line.split(" ").map(Number);
    const {depth, start} = boxes.at(-1);
    const box = {frame: frames[frame], depth: depth + 1 - below, start: start + right, count, self};
    boxes.push(box);
    (rows[box.depth] ??= []).push(box);
}
let focus = root;

function addShape(parent, tag, attributes) {
    const shape = parent.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes))
        shape.setAttribute(name, value);
    return shape;
}

function add(parent, tag, properties = {}) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
}

const overlay = addShape(svg, "foreignObject", {id: "overlay", width: "100%", height: "100%"});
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

function topOf(depth) {
    return rootTop - depth * rise;
}

function depthAt(y) {
    return Math.floor((y - rootTop) / rowHeight) * -Math.sign(rise);
}

function scale() {
    return (svg.clientWidth - 2 * margin) / (focus.count || 1);
}

function placeOf(box, pixels) {
    const {start, count} = box.depth < focus.depth ? focus : box;
    const x = margin + (start - focus.start) * pixels;
    return {box, x, y: topOf(box.depth), width: count * pixels};
}

function drawInDetail({box, x, y, width}) {
    const {name, kind, fill = "", guess, match} = box.frame;
    const classes = ["frame", guess, match && "match", box.depth < focus.depth && "caller"];
    const group = addShape(graph, "g", {
        "class": classes.filter(Boolean).join(" "), "data-kind": kind, "data-name": name,
    });
    addShape(group, "rect", {x, y, width, height: rowHeight, rx: 3, fill});
    addShape(group, "text", {x: x + padding, y: y + rowHeight - 6}).textContent = fitted(name, width);
}

// Boxes of one colour share an element. The style sheet has the colour of a match.
function drawCrowd(places) {
    const outlines = new Map();
    for (const {box: {frame}, x, y, width} of places) {
        const fill = frame.match ? "none" : frame.fill;
        const shown = Math.max(width - 1, width * 0.8, frame.match ? 1 : 0).toFixed(2);
        const outline = `M${x.toFixed(2)} ${y + 0.5}h${shown}v${rowHeight - 1}h-${shown}z`;
        outlines.set(fill, (outlines.get(fill) ?? "") + outline);
    }
    for (const [fill, d] of outlines)
        addShape(graph, "path", {d, fill, class: fill === "none" ? "crowd match" : "crowd"});
}

// Only the rows in view, and a few that scrolling is about to show.
function draw() {
    const spare = 8 * rowHeight, pixels = scale();
    const ends = [scrollY - spare, scrollY + innerHeight + spare].map(depthAt);
    const places = rows.slice(Math.max(Math.min(...ends), 0), Math.max(...ends, 0) + 1)
        .flat().filter(isShown).map(box => placeOf(box, pixels)).sort((a, b) => b.width - a.width);
    const detailed = Math.min(places.filter(place => place.width >= padding).length, detailLimit);
    graph.replaceChildren();
    drawCrowd(places.slice(detailed));
    places.slice(0, detailed).forEach(drawInDetail);
    controls.style.top = `${scrollY}px`;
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
    for (const frame of frames)
        frame.match = wanted !== "" && frame.name.toLowerCase().includes(wanted);
    let matched = 0, coveredTo = 0;
    for (const box of boxes) {
        if (box.frame.match && box.start >= coveredTo) {
            matched += box.count;
            coveredTo = box.start + box.count;
        }
    }
    svg.classList.toggle("searching", wanted !== "");
    found.textContent = wanted ? `${share(matched)} of samples` : "";
    draw();
}

function goToWidest(isWanted) {
    const [widest] = boxes.filter(box => isShown(box) && isWanted(box.frame))
        .sort((a, b) => b.count - a.count);
    if (widest)
        scrollTo(0, topOf(widest.depth) - innerHeight / 2);
}

function describe(box) {
    const {name, kind, module, file, guess} = box.frame;
    const zoomed = box.depth > focus.depth && focus !== root;
    const lines = [
        [`${box.count} sample${box.count === 1 ? "" : "s"}, ${share(box.count)}`,
         zoomed && `${share(box.count, focus.count)} of the zoom`, `self ${share(box.self)}`],
        [file, module, kindNotes[kind], guess && "not confirmed"],
    ];
    tip.replaceChildren();
    add(tip, "b", {textContent: name});
    for (const parts of lines)
        add(tip, "div", {textContent: parts.filter(Boolean).join(" \u00b7 ")});
}

function boxAt(event) {
    const sample = focus.start + (event.pageX - margin) / scale();
    const holds = box => box.start <= sample && sample < box.start + box.count;
    const isOnGraph = holds(focus) && !overlay.contains(event.target);
    return isOnGraph ? rows[depthAt(event.pageY)]?.find(holds) : undefined;
}

function onClick(event) {
    if (event.target.matches(".hot")) {
        search.value = event.target.dataset.name;
        highlight();
        goToWidest(frame => frame.name === search.value);
    } else if (boxAt(event)) {
        zoom(boxAt(event));
    }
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
    } else if (event.key === "Enter" && event.target === search) {
        goToWidest(frame => frame.match);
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

svg.addEventListener("click", onClick);
svg.addEventListener("mousemove", hover);
svg.addEventListener("mouseleave", () => { tip.hidden = true; });
search.addEventListener("input", highlight);
reset.addEventListener("click", () => zoom(root));
window.addEventListener("keydown", onKey);
window.addEventListener("resize", draw);
window.addEventListener("scroll", draw);
draw();
