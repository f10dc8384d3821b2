/* The Lua module `jitscope`. This half owns a scope for each Lua state; traces.lua follows the
 * compiler and works out the names. */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <lauxlib.h>
#include <lua.h>

#include <jitscope.h>

/* Bytes that are searched for the names of functions. */
enum {
    MAX_LINE = 512,
    MAX_FILE = 16 << 20
};

static const unsigned char traces_lua[] = {
#include "traces.inc"
};

/* The scope lives in a userdata, which every function below has as its upvalue. */
static struct jitscope **scope_slot(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

/* add(address, length, tier, name, [file, line]) */
static int add_trace(lua_State *lua)
{
    struct jitscope *scope = *scope_slot(lua);
    struct jitscope_code code = {
        .size = sizeof code,
        .start = (uintptr_t)luaL_checkinteger(lua, 1),
        .length = (uint64_t)luaL_checkinteger(lua, 2),
        .tier = luaL_checkstring(lua, 3),
        .name = luaL_checkstring(lua, 4),
        .file = luaL_optstring(lua, 5, NULL),
        .line = (uint32_t)luaL_optinteger(lua, 6, 0),
    };
    /* LuaJIT does not say which bytecode an instruction came from, so a trace has one line. */
    struct jitscope_notes *notes = code.line ? jitscope_notes_new(scope) : NULL;
    jitscope_notes_line(notes, 0, code.file, code.line, 0);
    code.notes = notes;
    jitscope_add_code(scope, &code);
    jitscope_notes_free(notes);
    return 0;
}

/* add_abort(reason, name, [file, line]) */
static int add_abort(lua_State *lua)
{
    struct jitscope_compiler_event event = {
        .size = sizeof event,
        .kind = JITSCOPE_COMPILE_FAILED,
        .reason = luaL_checkstring(lua, 1),
        .name = luaL_checkstring(lua, 2),
        .file = luaL_optstring(lua, 3, NULL),
        .line = (uint32_t)luaL_optinteger(lua, 4, 0),
    };
    jitscope_add_event(*scope_slot(lua), &event);
    return 0;
}

static int remove_all(lua_State *lua)
{
    jitscope_remove(*scope_slot(lua), NULL, SIZE_MAX);
    return 0;
}

/* set_source(name, [text]) */
static int set_source(lua_State *lua)
{
    size_t length = 0;
    const char *text = luaL_optlstring(lua, 2, NULL, &length);
    jitscope_add_source(*scope_slot(lua), luaL_checkstring(lua, 1), text, length);
    return 0;
}

/* Gives a table from the number of each line that holds the word `function` to its start. */
static int push_function_lines(lua_State *lua, const char *text, size_t size)
{
    lua_newtable(lua);
    for (int number = 1; size > 0; number++) {
        const char *end = memchr(text, '\n', size);
        size_t length = end ? (size_t)(end - text) : size;
        size_t kept = length < MAX_LINE ? length : MAX_LINE;
        if (memmem(text, kept, "function", strlen("function"))) {
            lua_pushlstring(lua, text, kept);
            lua_rawseti(lua, -2, number);
        }
        text += length + (end != NULL);
        size -= length + (end != NULL);
    }
    return 1;
}

/* lines_of_text(text) */
static int lines_of_text(lua_State *lua)
{
    size_t size = 0;
    const char *text = luaL_checklstring(lua, 1, &size);
    return push_function_lines(lua, text, size);
}

/* lines_of_file(path). Reading a pipe or a terminal would block, or take the program's input. */
static int lines_of_file(lua_State *lua)
{
    const char *path = luaL_checkstring(lua, 1);
    int program_errno = errno; /* the program may be about to ask ffi.errno() */
    struct stat status;
    size_t size = 0;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        size = status.st_size < MAX_FILE ? (size_t)status.st_size : MAX_FILE;
    char *text = lua_newuserdata(lua, size); /* before the file is open, since it may raise */
    FILE *file = size ? fopen(path, "re") : NULL;
    size = file ? fread(text, 1, size, file) : 0;
    if (file)
        fclose(file);
    errno = program_errno;
    return push_function_lines(lua, text, size);
}

/* Finalizers that run later may still compile; a NULL scope ignores them. */
static int close_scope(lua_State *lua)
{
    struct jitscope **slot = lua_touserdata(lua, 1);
    jitscope_close(*slot);
    *slot = NULL;
    return 0;
}

static struct jitscope **push_scope_slot(lua_State *lua)
{
    struct jitscope **slot = lua_newuserdata(lua, sizeof *slot);
    *slot = NULL;
    lua_newtable(lua);
    lua_pushcfunction(lua, close_scope);
    lua_setfield(lua, -2, "__gc");
    lua_setmetatable(lua, -2);
    return slot;
}

/* Raises a Lua error if it cannot start. */
static int start(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"add", add_trace},
        {"add_abort", add_abort},
        {"remove_all", remove_all},
        {"set_source", set_source},
        {"lines_of_text", lines_of_text},
        {"lines_of_file", lines_of_file},
    };
    struct jitscope_opts opts = {.size = sizeof opts, .name = "luajit"};
    int error = jitscope_open(&opts, push_scope_slot(lua));
    if (error < 0)
        return luaL_error(lua, "%s", strerror(-error));
    int slot = lua_gettop(lua);

    if (luaL_loadbuffer(lua, (const char *)traces_lua, sizeof traces_lua, "=jitscope") != 0)
        return lua_error(lua);
    lua_newtable(lua);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        lua_pushvalue(lua, slot);
        lua_pushcclosure(lua, functions[i].func, 1);
        lua_setfield(lua, -2, functions[i].name);
    }
    lua_pushvalue(lua, LUA_REGISTRYINDEX);
    lua_call(lua, 2, 0);
    return 0;
}

/* Gives a table, whose field `error` says why the adapter could not start, if it could not. */
int luaopen_jitscope(lua_State *lua)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    /* A program that clears package.loaded must not get a second scope. */
    lua_getfield(lua, LUA_REGISTRYINDEX, "jitscope");
    if (lua_istable(lua, -1))
        return 1;
    lua_newtable(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, LUA_REGISTRYINDEX, "jitscope");

    if (lua_cpcall(lua, start, NULL) != 0) {
        const char *reason = lua_isstring(lua, -1) ? lua_tostring(lua, -1) : "unknown error";
        if (!atomic_flag_test_and_set(&warned))
            fprintf(stderr, "jitscope: LuaJIT's traces will have no names: %s\n", reason);
        lua_setfield(lua, -2, "error");
    }
    return 1;
}
