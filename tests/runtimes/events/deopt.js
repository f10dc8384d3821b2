// Adds integers until a line of input comes, and then a string. Ends with its input.
"use strict";

function größe(a, b) {
    return a + b; // not a Smi
}

const numbers = new Array(20000).fill(1);
const timer = setInterval(() => numbers.reduce(größe), 5);
process.stdin.on("data", () => {
    clearInterval(timer);
    console.log(größe(1, "a"));
});
