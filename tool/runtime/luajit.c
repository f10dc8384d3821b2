/* LuaJIT, through our Lua module. */
#include <string.h>

#include "base/memory.h"
#include "runtime/names.h"
#include "runtime/runtime.h"

/* LuaJIT's own map: `NUMBER::FILE:LINE`. The traces of one line merge. */
static bool split_lua_trace(struct name_parts *parts)
{
    const char *colons = span_find(parts->function, "::");
    if (colons) {
        name_set_position(parts, span_between(colons + 2, span_end(parts->function)));
        parts->function = span_of("trace");
    }
    return colons;
}

static const struct name_prefix prefixes[] = {
    {"TRACE_", "Trace", JITSCOPE_KIND_FUNCTION, split_lua_trace},
    {0},
};

static const struct name_style names = {prefixes, NULL};

/* Ours runs before the user's code or @file. */
static char *join_lua(const char *ours, const char *theirs, const char *scratch)
{
    (void)scratch;
    if (!theirs || !*theirs)
        return xstrdup(ours);
    if (strstr(theirs, ours))
        return NULL;
    if (theirs[0] == '@')
        return xformat("%s dofile([=====[%s]=====])", ours, theirs + 1);
    return xformat("%s %s", ours, theirs);
}

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .names = &names,
    .files = {"luajit*", "libluajit*.so*"},
    .adapter = "luajit/jitscope.so",
    .settings =
        {
            /* Plain Lua runs this too, and has no `jit`. */
            {"LUA_INIT",
             "if jit then package.preload.jitscope = package.loadlib([==[{adapter}]==], "
             "'luaopen_jitscope') pcall(require, 'jitscope') end",
             .join = join_lua, .when = RUNTIME_WITH_ADAPTER},
        },
    .unnamed_remedy = "have the program load jitscope's Lua module, with require \"jitscope\"",
    .stack_remedy = "LuaJIT's traces keep no frames, so a trace shows without its callers",
};
