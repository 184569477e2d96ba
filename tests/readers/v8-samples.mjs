// Prints how many samples Chrome's DevTools finds in each function of a .cpuprofile or of a
// trace's CPU profiles, as JSON. Usage: node v8-samples.mjs NODE_MODULES FILE
import {readFileSync} from 'node:fs';
import {pathToFileURL} from 'node:url';

const [modules, path] = process.argv.slice(2);
const home = `${modules}/@paulirish/trace_engine`;
const {analyzeEvents} = await import(pathToFileURL(`${home}/analyze-trace.mjs`));
const {CPUProfileDataModel} =
  await import(pathToFileURL(`${home}/models/cpu_profile/CPUProfileDataModel.js`));

const file = JSON.parse(readFileSync(path, 'utf8'));
const profiles = [];
if (file.traceEvents) {
  const {parsedTrace} = await analyzeEvents(file.traceEvents);
  for (const threads of parsedTrace.data.Samples.profilesInProcess.values())
    profiles.push(...[...threads.values()].map(thread => thread.parsedProfile));
} else {
  profiles.push(new CPUProfileDataModel(file));
}

const counts = {};
for (const profile of profiles) {
  for (const id of profile.samples) {
    const name = profile.nodeById(id).functionName;
    counts[name] = (counts[name] ?? 0) + 1;
  }
}
console.log(JSON.stringify(counts));
