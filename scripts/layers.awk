# Checks that includes go only in the direction that docs/architecture.md gives.

BEGIN {
    may["lib/os"] = "lib/os"
    may["lib/base"] = may["lib/os"] " lib/base"
    may["lib/format"] = may["lib/base"] " lib/format"
    may["lib/core"] = may["lib/format"] " lib/core"
    may["lib/sink"] = may["lib/core"] " lib/sink"
    may["tool/base"] = "lib/base lib/format tool/base"
    may["tool/model"] = may["tool/base"] " tool/model"
    may["tool/read"] = may["tool/model"] " tool/read"
    may["tool/record"] = may["tool/model"] " tool/record"
    may["tool/write"] = may["tool/model"] " tool/write"
    may["tool/cmd"] = may["tool/main.c"] = may["tool/read"] " tool/record tool/write tool/cmd"
}

function exists(path,    line, found) {
    found = (getline line < path) >= 0
    close(path)
    return found
}

/^#include "[a-z]+\// {
    split(FILENAME, from, "/")
    split($2, to, "[\"/]")
    header = $2
    gsub(/"/, "", header)
    top = from[1] == "tool" && exists("tool/" header) ? "tool" : exists("lib/" header) ? "lib" : ""
    if (top != "" && index(" " may[from[1] "/" from[2]] " ", " " top "/" to[2] " ") == 0) {
        print FILENAME ":" FNR ": " from[1] "/" from[2] " may not include " top "/" header
        failed = 1
    }
}

END {
    exit failed
}
