function cell(row, name, kind, fits) {
  const isInherited = name in Object.prototype && !Object.hasOwn(row, name);
  const value = isInherited ? undefined : row[name];
  if (value === undefined || value === null || Number.isNaN(value)) return undefined;
  if (!fits(value)) throw new TypeError(`${name} must be ${kind} or null, not ${typeof value} ${value}`);
  return value;
}

// A number outside its declaration is missing, and the fallback stands in for a missing one.
function readNumber(row, name, { between, whole, levels, fallback } = {}) {
  const value = Number(cell(row, name, "a number", (x) => ["number", "bigint"].includes(typeof x)));
  if (!Number.isFinite(value) || (whole && !Number.isInteger(value))) return fallback;
  if (between && !(between[0] <= value && value <= between[1])) return fallback;
  return levels && !levels.includes(value) ? fallback : value;
}

// A level that is not listed is missing, and the fallback stands in for a missing one.
function readText(row, name, { levels, fallback } = {}) {
  const value = cell(row, name, "text", (x) => typeof x === "string");
  return value === undefined || (levels && !levels.includes(value)) ? fallback : value;
}

function readBoolean(row, name, { fallback } = {}) {
  const value = cell(row, name, "true, false", (x) => [true, false, 1, 0].includes(x));
  return value === undefined ? fallback : Boolean(value);
}

// Dates are held as text, such as "2024-03-14". A Date gives its day in UTC.
function readDate(row, name, { fallback } = {}) {
  const value = cell(row, name, "a date", (x) => x instanceof Date || /^\d{4}-\d\d-\d\d/.test(x));
  return (value instanceof Date ? value.toJSON() : value)?.slice(0, 10) ?? fallback;
}

// An object is a count with unknown parts.
function isMissing(value) {
  return value === undefined || Number.isNaN(value) || typeof value === "object";
}

// True, false, or undefined if it is unknown. A range must give one answer throughout.
function compare(left, sign, right) {
  const isRange = (value) => typeof value === "object";
  if (isMissing(left) && !(isRange(left) && !isMissing(right))) return undefined;
  if (isMissing(right) && !isRange(right)) return undefined;
  const [a, b] = [left, right].map((x) => (isRange(x) ? x : { low: x, high: x }));
  const canBe = { "<": a.low < b.high, "=": a.low <= b.high && b.low <= a.high, ">": a.high > b.low };
  const wanted = sign === "!=" ? "<>" : sign;
  const answers = new Set(["<", "=", ">"].filter((x) => canBe[x]).map((x) => wanted.includes(x)));
  return answers.size === 1 ? answers.has(true) : undefined;
}

function not(condition) {
  return condition === undefined ? undefined : !condition;
}

function any(...conditions) {
  if (conditions.includes(true)) return true;
  return conditions.includes(undefined) ? undefined : false;
}

function all(...conditions) {
  if (conditions.includes(false)) return false;
  return conditions.includes(undefined) ? undefined : true;
}

function among(value, options) {
  return isMissing(value) ? undefined : options.includes(value);
}

function rank(level, levels) {
  return level === undefined ? undefined : levels.indexOf(level) + 1;
}

function finite(number) {
  return Number.isFinite(number) ? number : undefined;
}

function power(base, exponent) {
  return isMissing(base) || isMissing(exponent) ? undefined : finite(Math.pow(base, exponent));
}

// With unknown parts the result is a range, which counts as missing in arithmetic.
function points(...items) {
  let [low, high] = [0, 0];
  for (const [condition, worth] of items) {
    if (condition === undefined) [low, high] = [low + Math.min(worth, 0), high + Math.max(worth, 0)];
    else if (condition) [low, high] = [low + worth, high + worth];
  }
  if (!Number.isFinite(low) || !Number.isFinite(high)) return undefined;
  return low === high ? low : { low, high, valueOf: () => NaN };
}

function count(...conditions) {
  return points(...conditions.map((condition) => [condition, 1]));
}

// A branch. It leads to a label, to null, or to a function that gives further branches.
function when(condition, then, { counts = [], reason } = {}) {
  return { condition, then, counts, reason };
}

function otherwise(then, details) {
  return when(true, then, details);
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

// The leaves that the row reaches, each with its share of the row.
function reach(branches) {
  const [leaves, pending] = [[], [[otherwise(() => branches), 1]]];
  while (pending.length) {
    const [{ then, counts, reason }, share] = pending.pop();
    if (typeof then !== "function") {
      leaves.push({ label: then, counts, reason, share });
      continue;
    }
    // Follow the first true branch, and each unknown one before it.
    const open = then().filter((branch) => branch.condition !== false);
    const followed = open.slice(0, open.findIndex((branch) => branch.condition) + 1);
    const total = sum(followed.map((branch) => sum(branch.counts)));
    for (const branch of followed.reverse()) {
      pending.push([branch, share * (total ? sum(branch.counts) / total : 1 / followed.length)]);
    }
  }
  return leaves;
}

// The label on which all the leaves agree, if there is one.
function agreed(leaves) {
  return leaves.every(({ label }) => label === leaves[0].label) ? leaves[0].label : null;
}

// Each class's probability: its proportion in each leaf, times that leaf's share.
function blend(leaves) {
  const proportion = ({ label, counts }, at) =>
    sum(counts) ? counts[at] / sum(counts) : Number(label === CLASSES[at]);
  return CLASSES.map((_, at) => sum(leaves.map((one) => one.share * proportion(one, at))));
}

// The label on which the leaves agree, or else the first of the most probable classes.
function weighed(leaves) {
  if (agreed(leaves) !== null || leaves.some(({ label }) => label === null)) return agreed(leaves);
  const shares = blend(leaves);
  const enough = Math.max(...shares) - 1e-9;
  return CLASSES[shares.findIndex((share) => share >= enough)];
}

function leaf(label, { counts = [], reason } = {}) {
  return [{ label, counts, reason, share: 1 }];
}

function probabilities(label, leaves) {
  if (label === null) return null;
  return Object.fromEntries(blend(leaves).map((share, at) => [CLASSES[at], share]));
}

function reason(leaves) {
  return [...new Set(leaves.map((one) => one.reason).filter(Boolean))].join("; ") || null;
}
