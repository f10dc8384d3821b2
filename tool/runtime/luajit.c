/* LuaJIT, through our Lua module. */
#include "runtime/runtime.h"

const struct runtime luajit_runtime = {
    .name = "LuaJIT",
    .files = {"luajit*", "libluajit*.so*"},
    .adapter = "luajit/jitscope.so",
    .settings =
        {
            /* Plain Lua runs this too, and has no `jit`. */
            {"LUA_INIT",
             "if jit then package.preload.jitscope = package.loadlib([==[{adapter}]==], "
             "'luaopen_jitscope') pcall(require, 'jitscope') end",
             .merge = RUNTIME_LUA, .when = RUNTIME_WITH_ADAPTER},
        },
    .unnamed_remedy = "start luajit under `jitscope record`; a program that embeds LuaJIT "
                      "must load jitscope's Lua module itself, with require \"jitscope\"",
    .stack_remedy = "LuaJIT's traces keep no frames, so a trace shows without its callers",
};
