// See squares.c. Here code is compiled and collected all the time.
let round = 0;
setInterval(() => {
  const sum = new Function("items", `return items.reduce((a, b) => a + b.value, ${++round})`);
  const items = Array.from({ length: 5000 }, (_, value) => ({ value }));
  if (sum(items) !== 12497500 + round) process.abort();
}, 2).unref();
require("readline").createInterface({ input: process.stdin })
  .on("line", (line) => console.log(String(line * line)));
