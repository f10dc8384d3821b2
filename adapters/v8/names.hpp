// Takes apart the names that V8 gives to code, such as "JS:*hot /app/x.js:3:13".
#ifndef JITSCOPE_V8_NAMES_HPP
#define JITSCOPE_V8_NAMES_HPP

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include <jitscope.h>

namespace names
{

struct Parts {
    std::string_view name;
    std::string_view script;
    const char *tier = "Stub";
    uint32_t kind = JITSCOPE_KIND_STUB;
    uint32_t line = 0;
    uint32_t column = 0;
};

inline bool take_prefix(std::string_view &text, std::string_view prefix)
{
    if (text.substr(0, prefix.size()) != prefix)
        return false;
    text.remove_prefix(prefix.size());
    return true;
}

inline bool take_suffix(std::string_view &text, std::string_view suffix)
{
    if (text.size() < suffix.size() || text.substr(text.size() - suffix.size()) != suffix)
        return false;
    text.remove_suffix(suffix.size());
    return true;
}

// Takes ":NUMBER" from the end.
inline bool take_number(std::string_view &text, uint32_t &number)
{
    size_t colon = text.find_last_not_of("0123456789");
    if (colon == text.npos || text[colon] != ':' || colon + 1 == text.size())
        return false;
    std::from_chars(&text[colon + 1], text.data() + text.size(), number);
    text = text.substr(0, colon);
    return true;
}

// Takes " SCRIPT" from the end. Names and paths may both hold spaces, so this goes by the length
// of the script's name, which V8 counts in UTF-16 units.
inline bool take_script(std::string_view &text, int units, std::string_view &script)
{
    size_t start = text.size();
    while (units > 0 && start > 0) {
        auto byte = static_cast<unsigned char>(text[--start]);
        if ((byte & 0xc0) != 0x80)
            units -= byte >= 0xf0 ? 2 : 1;
    }
    if (start == 0 || text[start - 1] != ' ')
        return false;
    script = text.substr(start);
    text = text.substr(0, start - 1);
    return true;
}

// Older versions of V8 give no column.
inline void take_position(Parts &parts, int script_units, bool has_column)
{
    Parts split = parts;
    if ((!has_column || take_number(split.name, split.column)) &&
        take_number(split.name, split.line) && take_script(split.name, script_units, split.script))
        parts = split;
}

inline std::string_view without_tag(std::string_view text)
{
    size_t colon = text.find(':');
    return colon == text.npos ? text : text.substr(colon + 1);
}

inline Parts of_function(std::string_view text, int script_units)
{
    // An `o` marks on-stack replacement, and a `'` code that is specialised to its context.
    static const char *const marks[][2] = {
        {"~", "Ignition"}, {"^", "Sparkplug"}, {"+", "Maglev"},
        {"o+", "Maglev"},  {"*", "Turbofan"},  {"o*", "Turbofan"},
    };
    Parts parts{without_tag(text), {}, "Ignition", JITSCOPE_KIND_FUNCTION};
    for (const auto &mark : marks) {
        if (take_prefix(parts.name, mark[0])) {
            parts.tier = mark[1];
            take_prefix(parts.name, "'");
            break;
        }
    }
    take_position(parts, script_units, true);
    if (parts.line == 0)
        take_position(parts, script_units, false);
    if (parts.name.empty())
        parts.name = "(anonymous)";
    return parts;
}

inline Parts of_wasm(std::string_view text)
{
    std::string_view name = without_tag(text);
    if (take_suffix(name, "-liftoff"))
        return {name, {}, "Liftoff", JITSCOPE_KIND_WASM};
    if (take_suffix(name, "-turbofan"))
        return {name, {}, "Turbofan", JITSCOPE_KIND_WASM};
    return {name, {}};
}

// Code that belongs to no script.
inline Parts of_other(std::string_view text)
{
    if (take_prefix(text, "Builtin:"))
        return {text, {}, "Builtin"};
    if (take_prefix(text, "BytecodeHandler:"))
        return {text, {}, "Bytecode handler", JITSCOPE_KIND_INTERPRETER};
    if (take_prefix(text, "RegExp:") || take_prefix(text, "RegExp."))
        return {text, {}, "RegExp", JITSCOPE_KIND_REGEXP};
    return {without_tag(text), {}};
}

// ES modules are named by URL, but debuggers and profilers open paths.
inline std::string path_of(std::string_view script)
{
    if (!take_prefix(script, "file://"))
        return std::string(script);
    script = script.substr(0, script.find_first_of("?#"));
    std::string path;
    for (size_t i = 0; i < script.size(); i++) {
        auto byte = static_cast<unsigned char>(script[i]);
        if (byte == '%' && i + 2 < script.size()) {
            std::from_chars(&script[i + 1], &script[i + 1] + 2, byte, 16);
            i += 2;
        }
        path += static_cast<char>(byte);
    }
    return path;
}

} // namespace names

#endif
