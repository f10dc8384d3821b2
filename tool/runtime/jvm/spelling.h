/* Turns the JVM's internal names into the spelling of our agent, adapters/jvm, so that recordings
 * made either way can be compared. The caller frees each result. */
#ifndef TOOL_RUNTIME_JVM_SPELLING_H
#define TOOL_RUNTIME_JVM_SPELLING_H

#include <stddef.h>
#include <stdint.h>

/* `java.util.Map.get(Object)`. The arguments are in the class file's modified UTF-8. */
char *jvm_spell_method(const char *class, const char *name, const char *descriptor);

/* `java/util/Map.java`: a class file has only the last part. */
char *jvm_spell_file(const char *class, const char *file);

/* `C2: java.util.Map.get(Object) (java/util/Map.java:12)`. The file may be NULL, and the line 0. */
char *jvm_spell_symbol(const char *tier, const char *name, const char *file, uint32_t line);

/* The text of a String, whose characters take 1 or 2 bytes each. */
char *jvm_spell_string(const uint8_t *bytes, size_t count, size_t width);

#endif
