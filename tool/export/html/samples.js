// Choosing and weighing samples, which are parallel columns in order of time.
/* exported inSpan, ofThread, sumOfSquares, weigh */
/* global addInto, firstAtLeast */
"use strict";

function mapColumns(samples, change) {
  return Object.fromEntries(Object.entries(samples).map(([name, column]) => [name, change(column)]));
}

function inSpan(samples, span) {
  const [first, last] = (span ?? [0, Infinity]).map((moment) => firstAtLeast(samples.time, moment));
  return mapColumns(samples, (column) => column.subarray(first, last));
}

function placesOf(wanted, column) {
  const places = [];
  for (let i = column.indexOf(wanted); i >= 0; i = column.indexOf(wanted, i + 1)) places.push(i);
  return places;
}

function ofThread({ time, stack, part, weight, thread }, wanted) {
  const places = placesOf(wanted, thread);
  const own = mapColumns({ time, stack, part, weight }, (column) => new column.constructor(places.length));
  places.forEach((from, i) => {
    own.time[i] = time[from];
    own.stack[i] = stack[from];
    own.part[i] = part[from];
    own.weight[i] = weight[from];
  });
  return own;
}

function sumOfSquares(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i] * values[i];
  return sum;
}

// The samples' weights, added up by one of their columns.
function weigh(samples, column, size, scale = 1) {
  const sums = new Float64Array(size);
  addInto(sums, samples[column], samples.weight);
  return scale === 1 ? sums : sums.map((sum) => sum * scale);
}
