/* Huge pages, where the platform gives them to any process that asks. */
#ifndef JSCOPE_OS_HUGE_H
#define JSCOPE_OS_HUGE_H

#define JSCOPE_HUGE_PAGE (2u * 1024 * 1024)

/* JSCOPE_HUGE_PAGE bytes, or NULL. */
void *jscope_os_huge_new(void);
void jscope_os_huge_free(void *page);

#endif
