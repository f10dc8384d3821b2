// Reads the blocks of data that export/html_block.c writes.
/* exported readBlock */
/* global byId */
"use strict";

function decodeBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

async function readBlock(name) {
  const { type, textContent } = byId(`data-${name}`) ?? {};
  if (!type) throw new Error(`it lacks the block "${name}"`);
  if (type === "application/json") return JSON.parse(textContent);
  const packed = new Response(decodeBase64(textContent)).body;
  return new Response(packed.pipeThrough(new DecompressionStream("deflate"))).json();
}
