#include "base/reason.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "os/os.h"

int jscope_reason_set(struct jscope_reason *reason, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason->text, sizeof reason->text, format, arguments);
    va_end(arguments);
    return error;
}

static const char *reason_remedy(int error)
{
    switch (-error) {
    case ENOENT:
    case ENOTDIR:
        return "; check the path, and that its folder exists";
    case EACCES:
    case EROFS:
        return "; check the permissions, or choose another folder";
    case ENOSPC:
        return "; free some space, or choose another folder";
    case EFBIG:
        return "; raise the limit on file size (ulimit -f)";
    case EMFILE:
        return "; raise the limit on open files (ulimit -n)";
    default:
        return "";
    }
}

int jscope_reason_file(struct jscope_reason *reason, int error, const char *verb, const char *path)
{
    char text[128];
    const char *cause = text;
    if (error == 0)
        return 0;
    if (error == -ELOOP)
        cause = "it is a link, which jitscope never follows; remove it";
    else if (error == -EPERM)
        cause = "it is not a regular file of this user; remove it";
    else
        jscope_os_error_text(error, text, sizeof text);
    return jscope_reason_set(reason, error, "cannot %s %.500s: %s%s", verb, path, cause,
                             reason_remedy(error));
}
