/* Text and error codes on Windows. The library's paths are UTF-8, and those of Windows UTF-16. */
#ifndef JSCOPE_OS_WINDOWS_TEXT_H
#define JSCOPE_OS_WINDOWS_TEXT_H

#include "os/os.h"

/* Both fill JSCOPE_PATH_MAX units, and give 0 or a negative errno. Text that is not UTF-8 is taken
 * to be in the process's code page. */
int jscope_windows_widen(const char *text, wchar_t *wide);
int jscope_windows_narrow(const wchar_t *wide, char *text);

/* GetLastError as a negative errno. */
int jscope_windows_error(void);

#endif
