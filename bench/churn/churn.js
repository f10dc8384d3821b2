// Makes, heats and drops functions without end, for a fifth of the time.
"use strict";
let serial = 0;
(function turn() {
  for (const start = Date.now(); Date.now() - start < 20; serial++) {
    const made = new Function("n", `let x = ${serial}; for (let i = 0; i < n; i++) x = (x * 7 + i) % 1009; return x;`);
    for (let i = 0; i < 20; i++) made(10000);
  }
  setTimeout(turn, 80);
})();
