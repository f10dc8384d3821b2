/* usage: plugin_loader WORD LIBRARY...
 * Loads all the libraries, passes WORD to each one's plugin_run, unloads them, and then forks. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
    void *libraries[8];
    int loaded = 0, status = 1;
    for (; loaded + 2 < count && loaded < 8; loaded++) {
        libraries[loaded] = dlopen(words[loaded + 2], RTLD_NOW | RTLD_GLOBAL);
        void *run = libraries[loaded] ? dlsym(libraries[loaded], "plugin_run") : NULL;
        if (!run) {
            fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        ((void (*)(const char *))run)(words[1]);
    }
    while (loaded > 0)
        dlclose(libraries[--loaded]);
    if (fork() == 0)
        _exit(0);
    return wait(&status) < 0 || status != 0;
}
