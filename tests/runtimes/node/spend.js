// Repeats some work for an amount of CPU time, so that a busy machine gives as many samples.
"use strict";
function used() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

module.exports = function spend(milliseconds, work) {
  for (const end = used() + milliseconds; used() < end; ) work();
};
