// Unpacks the report: base64 of a zlib stream that holds JSON, a NUL, then columns of LEB128.

class ColumnReader {
  /** @param {Uint8Array} bytes @param {number} position */
  constructor(bytes, position) {
    this.bytes = bytes;
    this.position = position;
  }

  /** @template {Uint32Array | Float64Array} T @param {T} column @returns {T} */
  fill(column) {
    const bytes = this.bytes;
    let position = this.position;
    for (let row = 0; row < column.length; row++) {
      let byte = bytes[position++];
      let number = byte & 0x7f;
      for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
        byte = bytes[position++];
        number += (byte & 0x7f) * scale;
      }
      column[row] = number;
    }
    this.position = position;
    return column;
  }

  count() {
    return this.fill(new Uint32Array(1))[0];
  }

  ids() {
    return this.fill(new Uint32Array(this.count()));
  }

  amounts() {
    return this.fill(new Float64Array(this.count()));
  }
}

/**
 * The columns come in this order.
 * @param {ColumnReader} read @returns {Profile}
 */
function readProfile(read) {
  const frames = { function: read.ids(), file: read.ids(), line: read.ids(), outer: read.ids() };
  const locations = { frame: read.ids(), instruction: read.ids() };
  const stacks = { caller: read.ids(), location: read.ids() };
  const samples = {
    time: read.amounts(),
    span: read.amounts(),
    count: read.amounts(),
    compared: read.amounts(),
    calls: read.amounts(),
    thread: read.ids(),
    stack: read.ids(),
    state: read.ids(),
    cause: read.ids(),
    site: read.ids(),
  };
  // Two columns are stored as differences, which compress far better.
  for (let row = 0; row < stacks.caller.length; row++) {
    stacks.caller[row] = row - stacks.caller[row];
  }
  for (let row = 1; row < samples.time.length; row++) samples.time[row] += samples.time[row - 1];
  return { frames, locations, stacks, samples };
}

/**
 * For browsers without Uint8Array.fromBase64.
 * @param {string} base64
 */
function decodeBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 @returns {Promise<Report>} */
export async function unpackReport(base64) {
  const packed = Uint8Array.fromBase64?.(base64) ?? decodeBase64(base64);
  const inflater = new DecompressionStream("deflate");
  const writer = inflater.writable.getWriter();
  const [buffer] = await Promise.all([
    new Response(inflater.readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);

  const bytes = new Uint8Array(buffer);
  const jsonEnd = bytes.indexOf(0);
  /** @type {Report} */
  const report = JSON.parse(new TextDecoder().decode(bytes.subarray(0, jsonEnd)));
  const reader = new ColumnReader(bytes, jsonEnd + 1);
  report.profile = readProfile(reader);
  if (report.diff) report.baseline = readProfile(reader);
  return report;
}
