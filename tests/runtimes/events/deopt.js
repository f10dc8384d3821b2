// Runs for some CPU time, with pauses in which the optimiser can finish on a busy machine.
function größe(a, b) {
    return a + b; // not a Smi
}

function sum(count, x) {
    let total = 0;
    for (let i = 0; i < count; i++) total = größe(i, x);
    return total;
}

async function main() {
    for (let round = 0; round < 20; round++) {
        const start = process.cpuUsage();
        while (process.cpuUsage(start).user < 10000) for (let i = 0; i < 100; i++) sum(1000, 1);
        await new Promise((resolve) => setTimeout(resolve, 10));
    }
    console.log(sum(10, "a"));
}

main();
