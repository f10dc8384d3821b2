// Compiles functions, runs them and collects them, so that the next ones get their addresses.
"use strict";
const spend = require("./spend.js");

function compile(name) {
  return new Function(`return function ${name}() {
    let x = 1;
    for (let i = 0; i < 3000; i++) x = (x * 7 + i) % 1009;
    return x;
  }`)();
}
function even(round) {
  spend(40, compile("even" + round));
}
function odd(round) {
  spend(40, compile("odd" + round));
}

for (let round = 0; round < Number(process.env.ROUNDS); round++) {
  (round % 2 ? odd : even)(round);
  globalThis.gc({ type: "major", flavor: "last-resort" });
}
