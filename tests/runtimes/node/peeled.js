// A small loop, whose time is in its body.
"use strict";
const spend = require("./spend.js");
const numbers = Array.from({ length: 1000 }, (_, i) => i + 2);

function work() {
  let x = 1;
  for (let i = 0; i < 1000; i++) { // head
    x = (((((x * 7 + i) % numbers[i]) + 5003) % numbers[999 - i]) + 7001) % numbers[i]; // body
  }
  return x;
}

spend(Number(process.env.TIME), () => {
  for (let i = 0; i < 100; i++) Reflect.apply(work, null, []);
});
