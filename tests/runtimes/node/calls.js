// Short functions that each have one caller, so that much time goes to prologues and builtins.
"use strict";
const spend = require("./spend.js");
const map = new Map([["a", 1]]);
const objects = Array.from({ length: 8 }, (_, i) => ({ ["key" + i]: i, value: i }));

function load(object) {
  return object.value + map.get("a");
}
function store(object, i) {
  object.value = [i].length;
  object.last = { i };
}
function step(i) {
  store(objects[i & 7], i, "one argument too many");
  return load(objects[i & 7]);
}
function loop() {
  let sum = 0;
  for (let i = 0; i < 20000; i++) sum += step(i);
  return sum;
}

console.log(process.pid);
spend(Number(process.env.TIME), loop);
