// Prints what the trace engine of Chrome's DevTools finds in a file, as JSON:
// {thread: [[name, microseconds, depth]]}. Usage: node chrome-slices.mjs NODE_MODULES FILE
import {readFileSync} from 'node:fs';
import {pathToFileURL} from 'node:url';

const [modules, path] = process.argv.slice(2);
const home = `${modules}/@paulirish/trace_engine`;
const {analyzeEvents} = await import(pathToFileURL(`${home}/analyze-trace.mjs`));
const {parsedTrace} = await analyzeEvents(JSON.parse(readFileSync(path, 'utf8')).traceEvents);
const {Renderer} = parsedTrace.data;

const threads = {};
for (const {threads: ofProcess} of Renderer.processes.values()) {
  for (const {name, entries} of ofProcess.values()) {
    threads[name] = entries.map(entry =>
      [entry.name, entry.dur, Renderer.entryToNode.get(entry).depth]);
  }
}
console.log(JSON.stringify(threads));
