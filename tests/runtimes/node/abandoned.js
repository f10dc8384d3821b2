// A callee changes what optimised code has relied on, while that code waits for it to return. V8
// then gives the waiting frame another return address, and the work is done under that.
"use strict";
const spend = require("./spend.js");
const settings = { step: 1 };

function work() {
  let x = 1;
  for (let i = 0; i < 200000; i++) x = (x * 7 + i) % 1009;
  return x;
}
function change(time) {
  if (!time) return 1;
  Object.defineProperty(settings, "step", { get: () => 2 });
  spend(time, work);
  return 2;
}
// V8 cannot inline a call that has many targets.
const callees = [change, (x) => x + 1, (x) => x + 2, (x) => x + 3, (x) => x + 4, (x) => x + 5];

function middle(callee, time) {
  return callee(time) + settings.step; // middle
}
function other(callee) {
  return callee(0) + settings.step;
}
function drive(time) {
  let sum = 0;
  for (let i = 0; i < callees.length; i++) {
    sum += other(callees[i]);
    sum += middle(callees[i], i ? 0 : time); // drive
    sum += other(callees[i]);
  }
  return sum;
}

spend(300, () => {
  for (let i = 0; i < 100; i++) Reflect.apply(drive, null, [0]);
});
drive(Number(process.env.TIME));
