// Starts the addon in this thread. If it cannot, `error` says why, and the program runs on.
'use strict';

const fs = require('fs');

function start() {
  const addon = `${__dirname}/jitscope-${process.versions.modules}.node`;
  if (!fs.existsSync(addon)) {
    throw new Error(`the addon was not built for node ${process.version}: ${addon} is missing`);
  }
  require(addon);
}

// Workers inherit the mark, so they do not repeat the warning.
function warnOnce(reason) {
  const threads = require('worker_threads');
  if (!threads.getEnvironmentData?.('jitscope warned')) {
    threads.setEnvironmentData?.('jitscope warned', true);
    fs.writeSync(2, `jitscope: V8's code will not be reported: ${reason}\n`);
  }
}

try {
  start();
} catch (error) {
  exports.error = error.message.split('\n')[0];
  try {
    warnOnce(exports.error);
  } catch {
    // Standard error is closed or full.
  }
}
