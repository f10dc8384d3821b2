# Checks that includes go only in the direction that docs/architecture.md gives.

BEGIN {
    may["lib/os"] = "lib/os"
    may["lib/base"] = may["lib/os"] " lib/base"
    may["lib/debuginfo"] = may["lib/base"] " lib/debuginfo"
    may["lib/format"] = may["lib/debuginfo"] " lib/format"
    may["lib/registry"] = may["lib/format"] " lib/registry"
    may["lib/core"] = may["lib/registry"] " lib/core"
    may["lib/pgo"] = may["lib/core"] " lib/pgo"
    may["lib/sink"] = may["lib/pgo"] " lib/sink"
    may["tool/base"] = "lib/base lib/debuginfo lib/format tool/base"
    allow("model linux")
    allow("perfdata jitfiles source native unwind live")
    allow("runtime")
    allow("resolve sample walk view")
    allow("record diagnose annotate export ui")
    allow("cmd main.c")
}

# The tool's folders of one layer may include each other, and all of the layers before.
function allow(layer,    folders, i) {
    if (below == "")
        below = may["tool/base"]
    split(layer, folders, " ")
    for (i in folders)
        below = below " tool/" folders[i]
    for (i in folders)
        may["tool/" folders[i]] = below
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
