// Each shape spends its time in one function, on the line that names the shape.
"use strict";
const { Worker, isMainThread } = require("worker_threads");
const spend = require("./spend.js");
const TIME = Number(process.env.TIME);

function makeCounter(step) {
  return function counted(n) {
    let x = 1;
    for (let i = 0; i < n; i++) x = (x * step + i) % 1009; // closure
    return x;
  };
}
function closure() {
  return makeCounter(7)(200000) + 1;
}

function compared(a, b) {
  let x = a;
  for (let i = 0; i < 2000; i++) x = (x * 7 + i) % 1009; // callback
  return x - b;
}
function callback() {
  return Array.from({ length: 40 }, (_, i) => (i * 17) % 40).sort(compared);
}

function bottom(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (x * 7 + i) % 1009; // recursion
  return x;
}
function descend(depth) {
  return (depth ? descend(depth - 1) : bottom(200000)) + 1;
}
function recursion() {
  return descend(30) + 1;
}

class Größe {
  計算𠮷(n) {
    let x = "é😀".length;
    for (let i = 0; i < n; i++) x = (x * 7 + i) % 1009; // unicode
    return x;
  }
}
function unicode() {
  return new Größe().計算𠮷(200000) + 1;
}

// JSON.stringify is C++, which calls back.
const item = {
  toJSON() {
    let x = 1;
    for (let i = 0; i < 200000; i++) x = (x * 7 + i) % 1009; // native
    return x;
  },
};
function native() {
  return JSON.stringify(item).length;
}

const text = "ab".repeat(400);
function regexp() {
  return /(?:a|b)+é/i.test(text);
}

function awaited() {
  let x = 1;
  for (let i = 0; i < 200000; i++) x = (x * 7 + i) % 1009; // asynchronous
  return x;
}
async function asynchronous() {
  await null;
  spend(TIME, awaited);
}

function threaded() {
  let x = 1;
  for (let i = 0; i < 200000; i++) x = (x * 7 + i) % 1009; // worker
  return x;
}
function worker() {
  return threaded() + 1;
}

// A module whose second function, `spin(n)`, counts to n.
function assemble() {
  const sized = (bytes) => [bytes.length, ...bytes];
  const name = (string) => sized([...Buffer.from(string)]);
  const spin = [1, 1, 0x7f, 3, 0x40, 0x20, 1, 0x41, 1, 0x6a, 0x22, 1, 0x20, 0, 0x48, 0x0d, 0, 0x0b];
  return new Uint8Array([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...[1, ...sized([1, 0x60, 1, 0x7f, 1, 0x7f])],
    ...[3, ...sized([2, 0, 0])],
    ...[7, ...sized([1, ...name("spin"), 0, 1])],
    ...[10, ...sized([2, ...sized([0, 0x20, 0, 0x0b]), ...sized([...spin, 0x20, 1, 0x0b])])],
    ...[0, ...sized([...name("name"), 1, ...sized([2, 0, ...name("idle"), 1, ...name("spin")])])],
  ]);
}
const { spin } = new WebAssembly.Instance(new WebAssembly.Module(assemble())).exports;
function wasm() {
  return spin(1000000) + 1;
}

const body = (n) => `let x = 1;\nfor (let i = 0; i < ${n}; i++) x = (x * 7 + i) % 1009;\nreturn x;`;
const light = new Function(body(100000));
const heavy = new Function(body(300000));
function generated() {
  return light() + heavy();
}

if (isMainThread) {
  for (const shape of [closure, callback, recursion, unicode, native, regexp, wasm, generated])
    spend(TIME, shape);
  asynchronous().then(() => new Worker(__filename).on("exit", () => setTimeout(() => {}, 50)));
} else {
  spend(TIME, worker);
  setTimeout(() => {}, 50);
}
