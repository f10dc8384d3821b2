/* ---- Counters ---- */
