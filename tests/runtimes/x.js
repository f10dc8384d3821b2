"use strict";

function hot(n) {
    let sum = 0;
    for (let i = 0; i < n; i++) sum = (sum * 31 + i) % 1009; // the hot line
    return sum;
}

function caller() {
    let total = 0;
    for (let i = 0; i < 30; i++) total += hot(2000000);
    return total;
}

console.log(caller());
process.exitCode = 3;
