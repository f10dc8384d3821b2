/* Parses sample records, and joins a sample to a call chain that the kernel sends later. */
#ifndef TOOL_PERFDATA_SAMPLES_H
#define TOOL_PERFDATA_SAMPLES_H

#include "perfdata/header.h"

struct sample_parser;

/* It keeps both pointers, and counts malformed records in the header. */
struct sample_parser *sample_parser_new(struct perfdata_header *header,
                                        const struct perfdata_visitor *visitor);
void sample_parser_free(struct sample_parser *parser);

void sample_parser_take(struct sample_parser *parser, struct perfdata_record record);
void sample_parser_take_deferred(struct sample_parser *parser, struct perfdata_record record);

/* Delivers the samples that still wait for their user call chain, without it. */
void sample_parser_flush(struct sample_parser *parser);

/* The time of the last sample. */
uint64_t sample_parser_time(const struct sample_parser *parser);

#endif
