"use strict";

function leaf(rounds) {
    let value = 1;
    for (let i = 0; i < rounds; i++) value = (value * 31 + i) % 1000003;
    return value;
}

function caller() {
    let total = 0;
    while (process.cpuUsage().user < 700000) total += leaf(300000);
    return total;
}

console.log(caller());
