/* What the C benchmarks share. Each prints rows that bench/run.py lays out and judges. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <stdio.h>
#include <stdlib.h>

#include "../tool/base/clock.h"

static inline double bench_now_ns(void)
{
    return (double)clock_now();
}

static inline int bench_compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static inline double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, bench_compare);
    return values[count / 2];
}

/* Other work on a machine only ever adds time, so the best of many rounds is the steadiest. */
static inline double bench_best(double *values, size_t count)
{
    qsort(values, count, sizeof *values, bench_compare);
    return values[0];
}

/* With ">=" the target is for baseline / ours; with "<=" it is for ours / baseline. */
static inline void bench_row(const char *name, double ours, double baseline, const char *unit,
                             const char *relation, double target)
{
    printf("%s\t%g\t%g\t%s\t%s\t%g\n", name, ours, baseline, unit, relation, target);
    fflush(stdout);
}

#endif
