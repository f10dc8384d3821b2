#compdef jitscope
# Completion for zsh. It asks the tool for its commands, options and choices, so it cannot drift.

local tool=${~words[1]} command=$words[2] previous=$words[CURRENT-1] dashes=${words[(i)--]}
local -a offers

if ((dashes < CURRENT)); then
    # The rest is the command that is recorded.
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif ((CURRENT == 2)); then
    offers=(${(f)"$($tool --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) */\1:/p')"})
    _describe command offers
elif [[ $PREFIX == -* ]]; then
    compadd -- $($tool $command --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]+')
elif [[ $previous == (-p|--pid) ]]; then
    _pids
elif [[ $previous == --(by|format|kind|sampler|call-graph) ]]; then
    compadd -- $($tool $command $previous '?' 2>&1 | sed -n 's/.* one of \(.*\), not .*/\1/p' | tr -d ,)
else
    _files
fi
