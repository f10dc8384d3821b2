// The last call takes a branch that optimised code has never seen. V8 then rebuilds the frames of
// the inlined functions for the interpreter, and the work is done under those.
"use strict";
const spend = require("./spend.js");

function work() {
  let x = 1;
  for (let i = 0; i < 200000; i++) x = (x * 7 + i) % 1009;
  return x;
}
function inner(time) {
  if (time) spend(time, work);
  return 1;
}
function middle(time) {
  return inner(time) + 1; // middle
}
function outer(time) {
  return middle(time) + 1;
}
function drive(time) {
  let sum = 0;
  for (let i = 0; i < 100; i++) sum += outer(i === 99 ? time : 0);
  return sum;
}

spend(300, () => drive(0));
drive(Number(process.env.TIME));
