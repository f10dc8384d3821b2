#include "base/path.h"

#include <ftw.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"

enum {
    MAX_LINKS = 255 /* more than the kernel follows, which then reports the loop */
};

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    size_t length = (size_t)(path_base_name(path) - path);
    return length ? xstrndup(path, length > 1 ? length - 1 : 1) : xstrdup(".");
}

char *path_beside(const char *path, const char *name)
{
    return xformat("%.*s%s", (int)(path_base_name(path) - path), path, name);
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

void path_make_folders(const char *path, mode_t mode)
{
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        char *head = xstrndup(path, end);
        mkdir(head, mode);
        free(head);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

void path_remove_tree(const char *path)
{
    (void)nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool path_is_planted(const char *path, const struct stat *status)
{
    char *parent = path_folder(path);
    struct stat folder;
    bool planted = status->st_uid != geteuid() && stat(parent, &folder) == 0 &&
                   folder.st_mode & S_ISVTX && folder.st_mode & (S_IWGRP | S_IWOTH) &&
                   status->st_uid != folder.st_uid;
    free(parent);
    return planted;
}

/* What a link holds, or NULL if it is to stay as it is. */
static char *link_text(const char *path)
{
    char *parent = path_folder(path), text[PATH_MAX];
    struct statfs system;
    bool in_proc = statfs(parent, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    free(parent);
    ssize_t length = in_proc ? -1 : readlink(path, text, sizeof text);
    return length < 0 ? NULL : xstrndup(text, (size_t)length);
}

char *path_resolve_output(const char *path)
{
    char *whole = xstrdup(path);
    for (size_t end = 0, links = 0; whole[end += strspn(whole + end, "/")];) {
        end += strcspn(whole + end, "/");
        char *head = xstrndup(whole, end);
        struct stat status;
        bool exists = lstat(head, &status) == 0, is_link = exists && S_ISLNK(status.st_mode);
        bool is_last = !whole[end + strspn(whole + end, "/")];
        if (exists && (is_link || is_last) && path_is_planted(head, &status)) {
            message_fail("%s belongs to user %u and is in a folder that others may write to, so it "
                         "is left alone; remove it, or choose another place with -o",
                         head, status.st_uid);
            free(head);
            free(whole);
            return NULL;
        }
        char *text = is_link && links++ < MAX_LINKS ? link_text(head) : NULL;
        if (text) {
            int kept = *text == '/' ? 0 : (int)(path_base_name(head) - head);
            char *longer = xformat("%.*s%s%s", kept, head, text, whole + end);
            free(whole);
            whole = longer;
            end = (size_t)kept;
        }
        free(text);
        free(head);
    }
    return whole;
}
