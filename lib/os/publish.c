/* An ELF note that leads outside readers to this copy's scopes (docs/attach.md). Unlike a symbol,
 * a note survives stripping, --gc-sections, static linking and RTLD_LOCAL. */
#include "os/platform.h"

#include "os/os.h"

#if defined(__linux__) && defined(__GNUC__)

/* Global and `used`, so that link-time optimisation keeps the name that the note refers to. */
__attribute__((used, visibility("hidden"))) volatile uint64_t jscope_anchor;

/* The offset is relative, so the note needs no relocation when the program is loaded. */
__asm__(".pushsection .note.jitscope, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, 1\n"
        ".asciz \"jitscope\"\n"
        ".balign 4\n"
        ".long jscope_anchor - .\n"
        ".popsection\n");

void jscope_os_publish(const void *root)
{
    jscope_anchor = (uintptr_t)root;
}

#else

void jscope_os_publish(const void *root)
{
    (void)root;
}

#endif
