/* ---- Profiles ---- */
