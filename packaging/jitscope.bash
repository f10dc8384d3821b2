# shellcheck shell=bash
# Completion for bash. It asks the tool for its commands, options and choices, so it cannot drift.

_jitscope_words() {
    local tool=$1 command=$2 current=$3 previous=$4
    case $command:$previous:$current in
    :*) "$tool" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' ;;
    *:*:-*) "$tool" "$command" --help | grep -oE -- '--[a-z][a-z-]+' | sort -u ;;
    *:-p:* | *:--pid:*) ps -eo pid= ;;
    *:--by:* | *:--format:* | *:--kind:* | *:--sampler:* | *:--call-graph:*)
        "$tool" "$command" "$previous" '?' 2>&1 | sed -n 's/.* one of \(.*\), not .*/\1/p' | tr -d ,
        ;;
    esac
}

_jitscope() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [ "${COMP_WORDS[i]}" = -- ]; then
            # The rest is the command that is recorded.
            if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi
            return
        fi
    done
    [ "$COMP_CWORD" -eq 1 ] || command=${COMP_WORDS[1]}
    mapfile -t COMPREPLY < <(compgen -W \
        "$(_jitscope_words "${COMP_WORDS[0]}" "$command" "$current" "$previous")" -- "$current")
}

complete -o default -F _jitscope jitscope
