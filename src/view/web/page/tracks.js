// The samples of each thread in order of time, and their sums for each column of the timeline.

/** The track that sums all threads, where there are more than fit on the screen. */
export const ALL_THREADS = -1;
const FEW_THREADS = 8;

export class Tracks {
  /** @param {Report} report */
  constructor(report) {
    const { thread, count } = report.profile.samples;
    this.report = report;
    this.counts = new Float64Array(report.threads.length);
    /** Where each thread's part of `rows` begins. */
    this.starts = new Uint32Array(report.threads.length + 1);
    for (let row = 0; row < thread.length; row++) {
      this.starts[thread[row] + 1]++;
      this.counts[thread[row]] += count[row];
    }
    for (let id = 1; id < this.starts.length; id++) this.starts[id] += this.starts[id - 1];
    this.rows = new Uint32Array(thread.length);
    const next = this.starts.slice();
    for (let row = 0; row < thread.length; row++) this.rows[next[thread[row]]++] = row;

    this.total = this.counts.reduce((sum, each) => sum + each, 0);
    /** Those with samples, the busiest first. */
    this.threads = this.ranked();
    /** A thread that calls exec has a track for each program. */
    this.threadCount = new Set(this.threads.map((id) => report.threads[id].tid || -id)).size;
    if (this.threads.length > FEW_THREADS && report.hasTimes) this.threads.unshift(ALL_THREADS);
  }

  ranked() {
    const { thread, count, state } = this.report.profile.samples;
    const running = new Float64Array(this.counts.length);
    for (let row = 0; row < thread.length; row++)
      if (!state[row]) running[thread[row]] += count[row];
    return [...this.counts.keys()]
      .filter((id) => this.counts[id])
      .sort((a, b) => running[b] - running[a]);
  }

  /** @param {number} thread */
  rowsOf(thread) {
    if (thread === ALL_THREADS) return this.rows;
    return this.rows.subarray(this.starts[thread], this.starts[thread + 1]);
  }

  /**
   * Gives, for a thread, how much of each column it spent on each kind of sample: a share of the
   * column's time, or in a trace a number of instructions.
   * @param {number[]} window @param {number} columns @param {number} kinds
   * @param {Uint8Array} kindOf by row; one more than the kind, and 0 leaves a row out
   * @returns {(thread: number) => Float32Array} by column, then kind
   */
  gauge([from, to], columns, kinds, kindOf) {
    const { time, span, count } = this.report.profile.samples;
    const { slice } = this.report;
    const scale = columns / (to - from);
    const known = new Map();
    return (thread) => {
      if (known.has(thread)) return known.get(thread);
      const amounts = new Float32Array(kinds * columns);
      const rows = this.rowsOf(thread);
      for (let i = 0; i < rows.length; i++) {
        const row = rows[i];
        const kind = kindOf[row] - 1;
        if (kind < 0) continue;
        const left = (time[row] - from) * scale;
        const right = Math.min(columns, left + (span[row] ? span[row] * scale : 1));
        for (let column = Math.max(0, Math.floor(left)); column < right; column++) {
          const part = Math.min(right, column + 1) - Math.max(left, column);
          amounts[kinds * column + kind] += slice ? part * count[row] : part;
        }
      }
      known.set(thread, amounts);
      return amounts;
    };
  }

  /**
   * What fills the height of each column.
   * @param {number} thread @param {Float32Array} amounts from a gauge @param {number} kinds
   */
  wholes(thread, amounts, kinds) {
    const sums = new Float32Array(amounts.length / kinds);
    amounts.forEach((amount, i) => (sums[Math.floor(i / kinds)] += amount));
    const peak = thread === ALL_THREADS && !this.report.slice ? Math.max(...sums) : 0;
    return sums.map((sum) => peak || Math.max(1, sum));
  }

  /**
   * The thread's sample at a time, or -1.
   * @param {number} thread @param {number} when @param {number} tolerance
   */
  rowAt(thread, when, tolerance) {
    const { time, span } = this.report.profile.samples;
    const rows = this.rowsOf(thread);
    let [low, high] = [0, rows.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (time[rows[middle]] <= when) low = middle + 1;
      else high = middle;
    }
    const row = rows[low - 1];
    return low && when <= time[row] + span[row] + tolerance ? row : -1;
  }
}
