// What footfall writes into the page (html_export.c and its helpers), and what the panels share.

interface CodeFunction {
  name: string; // with only as much of its templates and parameters as tells it from others
  fullName?: string; // where that is longer
  module: number;
  file: number;
  line: number;
  marker?: boolean; // not code: [truncated] and the like
}

interface CodeModule {
  name: string;
  kernel: boolean;
}

/** How many ran, out of how many there are. */
type Tally = [run: number, all: number];

interface SourceFile {
  path: string;
  text?: string[];
  problem?: string; // why there is no text
  runs?: [line: number, runs: number, branches?: string, allWaysRan?: boolean][]; // of a trace
  undecided?: number[]; // lines of which optimisation hides whether they ran
  coverage?: { lines: Tally; functions: Tally; branches: Tally };
}

interface Instruction {
  address: string;
  text: string;
  places?: [file: number, line: number, ownFile: number, ownLine: number]; // inlined, and not
  callee?: number;
  runs?: number;
  taken?: number;
}

interface Listing {
  function: number;
  first: number; // the number that the `instruction` column gives its first instruction
  instructions: Instruction[];
  problem?: string;
}

interface RecordedThread {
  name: string;
  tid: number;
  pid: number;
  start: number;
  end: number;
}

interface CrashFrame {
  function: number;
  file: number;
  line: number;
  inlined: boolean;
}

interface LastCall {
  function: number;
  depth: number;
  times: number; // in a row
  open: boolean; // it had not returned
}

interface Crash {
  summary: string;
  stack: CrashFrame[]; // innermost first
  culprit: number; // the place in it of the program's own innermost code
  cut: boolean;
  lastCalls: LastCall[]; // the earliest first
}

interface BlamedCause {
  cause: string | null;
  idle: boolean;
  notes: { share: number; text: string }[]; // its holders and wakers, with percentages
}

/** `set` counts from 1 in the report's `callSets`; 0 cannot be chosen. Times are nanoseconds. */
interface TimedFunction {
  function: number;
  summary: string;
  exceptions: string;
  comparison: string;
  bars: { range: string; calls: number; set: number }[];
  slowest: { call: number; duration: number; instructions: number; values: string; set: number }[];
  causes: { time: number; text: string }[];
}

/** What some timed calls ran, each stack under the first row of samples that has it. */
interface CallSet {
  label: string;
  rows: [row: number, instructions: number, calls: number][];
}

interface Diff {
  name: string;
  crashes: string[];
  unit: string;
  exact: boolean; // traces, which have no noise
  hasStacks: boolean;
  scales: number[]; // from `compared` to that unit, for the profile and for the baseline
}

/** Row 0 of stacks, locations and frames is a blank. A caller comes before its callees. */
interface Profile {
  frames: { function: Uint32Array; file: Uint32Array; line: Uint32Array; outer: Uint32Array };
  locations: { frame: Uint32Array; instruction: Uint32Array };
  stacks: { caller: Uint32Array; location: Uint32Array };
  samples: {
    time: Float64Array; // from the start, in nanoseconds
    span: Float64Array; // how long the row's `count` samples last together
    count: Float64Array;
    compared: Float64Array; // only with a baseline: the count or the weight
    calls: Float64Array;
    thread: Uint32Array;
    stack: Uint32Array;
    state: Uint32Array;
    cause: Uint32Array;
    site: Uint32Array; // the frame of the program's own code that a blocked thread waits at
  };
}

interface Report {
  title: string;
  mode: "cpu" | "wall" | "trace";
  unit: string;
  count: number; // of all samples, in that unit
  duration: number;
  slice: number; // a trace is summed up in slices of time this long; else 0
  nanosecondsEach: number; // of one sample, or 0 where samples are not time
  hasTimes: boolean;
  hasStacks: boolean;
  hasCalls: boolean;
  filtered: boolean; // on the command line
  about: string;
  caveats: string[];
  crashes: Crash[]; // the first few
  crashCount: number;
  modules: CodeModule[];
  functions: CodeFunction[];
  files: SourceFile[];
  threads: RecordedThread[];
  causes: string[];
  blame?: { causes: BlamedCause[]; chains: { time_ns: number; idle: boolean; text: string }[] };
  latency: TimedFunction[];
  callSets: CallSet[];
  listings: Listing[];
  profile: Profile;
  baseline?: Profile;
  diff?: Diff;
  calls?: [caller: number, callee: number, count: number][]; // only where there are no stacks
  coveredModules: { path: string; functions: Tally; instructions: Tally }[];
  coverageProblems: string[];
}

/** Where a number is 0 or a list is empty, the panel shows its default. */
interface ViewState {
  tab: string;
  pane: string; // the part of the panel that keys and actions go to
  theme: string;
  search: string;
  sort: string; // of the functions
  diffSort: string;
  fileSort: string;
  invert: boolean;
  focus: number; // the function that all panels are narrowed to
  range: number[]; // from and to, in nanoseconds
  window: number[]; // likewise: the part that the timeline spans
  threads: number[]; // those chosen; none means all
  states: number[];
  zoom: number[]; // the functions from the flame graph's root to the box that fills its width
  opened: number[]; // the keys of the rows of trees that the user opened
  closed: number[];
  function: number; // the one that is selected
  path: number[]; // the way to it in the flame graph or a tree; 0 stands for the root
  relative: number[]; // the way to the row that is selected among its callers or callees
  line: number; // selected in its source
  instruction: number; // selected in its disassembly, counted from 1
  file: number; // selected in the coverage panel
  fileLine: number;
  site: number; // selected among the lines that wait for a cause
  crash: number; // the one that the crash panel shows
  frame: number; // selected in its stack, counted from 1
  call: number; // likewise among its last calls
  callSet: number; // the timed calls that all panels are narrowed to
}

/** It is made anew each time that its tab is chosen, so all that it shows follows from the state. */
interface Panel {
  element: HTMLElement;
  /** Brings the panel up to date with the view state. */
  render(): void;
  focus(): void;
  /** The function that it highlights, which is the one that actions take; or 0. */
  selectedFunction(): number;
}

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: "deflate");
}

interface Uint8ArrayConstructor {
  fromBase64?(text: string): Uint8Array;
}
