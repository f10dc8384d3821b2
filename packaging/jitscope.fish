# Completion for fish. It asks the tool for its commands, options and choices, so it cannot drift.

function __jitscope_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l tool (string replace --regex '^~' $HOME -- $words[1])
    if set -l dashes (contains --index -- -- $words)
        # The rest is the command that is recorded.
        set -e words[1..$dashes]
        complete --do-complete (string join ' ' -- (string escape -- $words) "$current")
    else if test (count $words) = 1
        $tool --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) */\1\t/p'
    else if string match --quiet -- '-*' "$current"
        $tool $words[2] --help 2>/dev/null | string match --all --regex -- '--[a-z][a-z-]+'
    else if contains -- $words[-1] -p --pid
        __fish_complete_pids
    else if contains -- $words[-1] --by --format --kind --sampler --call-graph
        $tool $words[2] $words[-1] '?' 2>&1 | sed -n 's/.* one of \(.*\), not .*/\1/p' | string split ', '
    else
        __fish_complete_path "$current"
    end
end

complete --command jitscope --no-files --arguments '(__jitscope_offers)'
