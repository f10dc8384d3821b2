/* MD5 (RFC 1321), by which LLVM's profiles refer to names. */
#ifndef JSCOPE_PGO_MD5_H
#define JSCOPE_PGO_MD5_H

#include <stddef.h>
#include <stdint.h>

/* The first eight bytes of the digest, read as a little-endian number. */
uint64_t jscope_md5_ref(const void *data, size_t size);

#endif
